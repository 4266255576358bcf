import {
  Ban,
  CalendarX,
  ChevronsRight,
  CircleAlert,
  CircleCheck,
  CircleDashed,
  CirclePause,
  CircleStop,
  CircleX,
  Clock,
  Hourglass,
  LoaderCircle,
  Minus,
  Unplug,
} from '@lucide/vue'
import type { Component } from 'vue'
import type { Counts, Run, State, Status, Task, TimeState } from '../api/types'
import type { Share, Tone } from '../graph/look'
import { millisecondsOf } from '../ui/time'

/** How a time, a run or a task reads. The last three are states of the engine's, told apart by their cause. */
export type Shown = State | TimeState | 'allowed' | 'waiting' | 'unstarted'
export type ShownCounts = Partial<Record<Shown, number>>

/** Each has an icon of its own, so that colour is never the only sign. */
export const STATES: Record<Shown, { tone: Tone; icon: Component }> = {
  pending: { tone: 'idle', icon: CircleDashed },
  running: { tone: 'busy', icon: LoaderCircle },
  succeeded: { tone: 'good', icon: CircleCheck },
  skipped: { tone: 'calm', icon: ChevronsRight },
  failed: { tone: 'bad', icon: CircleX },
  blocked: { tone: 'warn', icon: Ban },
  canceled: { tone: 'warn', icon: CircleStop },
  interrupted: { tone: 'warn', icon: Unplug },
  missed: { tone: 'warn', icon: CalendarX },
  none: { tone: 'idle', icon: Minus },
  queued: { tone: 'accent', icon: Clock },
  paused: { tone: 'idle', icon: CirclePause },
  allowed: { tone: 'warn', icon: CircleAlert },
  waiting: { tone: 'accent', icon: Hourglass },
  unstarted: { tone: 'idle', icon: CircleDashed },
}

/** In the order of a progress bar, each with the state that the engine gives such a task. */
const SHOWN_TASKS: readonly (readonly [Shown, State])[] = [
  ['skipped', 'skipped'],
  ['succeeded', 'succeeded'],
  ['allowed', 'failed'],
  ['failed', 'failed'],
  ['blocked', 'blocked'],
  ['canceled', 'canceled'],
  ['interrupted', 'canceled'],
  ['running', 'running'],
  ['waiting', 'pending'],
  ['pending', 'pending'],
  ['unstarted', 'pending'],
]
export const TASK_STATES: readonly State[] = [...new Set(SHOWN_TASKS.map(([, state]) => state))]
export const STATUSES: readonly Status[] = ['running', 'succeeded', 'failed', 'canceled', 'interrupted', 'missed']

export const statesIn = (counts: ShownCounts) => SHOWN_TASKS.filter(([shown]) => counts[shown])

export const sharesOf = (counts: ShownCounts): Share[] =>
  SHOWN_TASKS.map(([shown]) => ({ tone: STATES[shown].tone, count: counts[shown] ?? 0 }))

export const doneOf = (counts: ShownCounts) => (counts.succeeded ?? 0) + (counts.skipped ?? 0) + (counts.allowed ?? 0)

/** A run's counts, or those of some of its tasks, as they read. */
export function countsOf(run: Run, counts: Counts = run.counts): ShownCounts {
  const { failed = 0, canceled, pending } = counts
  const allowed =
    failed === run.counts.failed || run.allowed === run.counts.failed ? Math.min(failed, run.allowed ?? 0) : 0
  const shown = { ...counts, failed: failed - allowed, allowed }
  if (run.status !== 'interrupted') return shown
  return { ...shown, canceled: 0, interrupted: canceled, pending: 0, unstarted: pending }
}

/** When a run began or, if it was missed, should have. */
export const timeOf = (run: Run) => (run.status === 'missed' ? run.scheduled : undefined) ?? run.start

const BY_URGENCY = [
  'failed',
  'running',
  'interrupted',
  'canceled',
  'blocked',
  'waiting',
  'pending',
  'unstarted',
  'allowed',
  'succeeded',
] as const

/** One state for many tasks: the one that most needs attention. */
export function overallState(counts: ShownCounts): Shown {
  return BY_URGENCY.find((state) => counts[state]) ?? 'skipped'
}

/** How long a task ran or has been running. One that waits or never ran has no duration. */
export const taskMilliseconds = (task: Task) =>
  (task.end || task.state === 'running') && task.attempts > 0 ? millisecondsOf(task) : undefined
