import type { Span, Status, Task } from '../api/types'
import { overallState, type Shown, type ShownCounts } from './states'

/** A task as it reads, together with its parts: the jobs that it includes or fans out into, or the Go tasks it needs. */
export interface Summary {
  state: Shown
  /** From its first start to its last end. It has no start if nothing ran, and no end while something does. */
  span: Span
  parts: number
  counts: ShownCounts
}

function ownState({ state, allowed, cause, attempts }: Task, run: Status): Shown {
  if (allowed) return 'allowed'
  if (run === 'interrupted' && (state === 'canceled' || state === 'pending'))
    return attempts > 0 ? 'interrupted' : 'unstarted'
  return cause?.kind === 'waiting' ? 'waiting' : state
}

function stateWithParts(task: Task, own: Shown, parts: Shown): Shown {
  const partsDone = ['succeeded', 'skipped', 'allowed'].includes(parts)
  switch (own) {
    case 'pending':
    case 'unstarted':
    case 'blocked':
      return partsDone ? own : parts
    case 'succeeded':
      return task.joins || parts === 'allowed' ? parts : own
    case 'skipped':
      return partsDone ? parts : own
    default:
      return own
  }
}

function ownSpan({ state, attempts, start, end, joins }: Task): Span {
  return attempts > 0 && !joins && (end || state === 'running') ? { start, end } : {}
}

/** How long a job's `wait` held it: until it started, or was given up. */
export function waitOf({ waitStart, start, end, state }: Task, run: Status): Span {
  const until = start ?? end
  return waitStart && (until || (state === 'pending' && run === 'running')) ? { start: waitStart, end: until } : {}
}

export function summaryOf(task: Task, partsOf: (task: Task) => Task[], run: Status): Summary {
  const parts = partsOf(task).map((part) => summaryOf(part, partsOf, run))
  const counts: ShownCounts = {}
  for (const { state } of parts) counts[state] = (counts[state] ?? 0) + 1
  const own = ownState(task, run)
  const spans = [waitOf(task, run), ownSpan(task), ...parts.map(({ span }) => span)].filter(({ start }) => start)
  const inOrder = (side: keyof Span) =>
    spans.map((span) => span[side]).sort((a = '', b = '') => Date.parse(a) - Date.parse(b)) // absent ones go last
  return {
    state: parts.length > 0 ? stateWithParts(task, own, overallState(counts)) : own,
    span: { start: inOrder('start')[0], end: inOrder('end').at(-1) },
    parts: parts.length,
    counts,
  }
}
