import {
  Ban,
  CalendarX,
  CheckCheck,
  CircleCheck,
  CircleDashed,
  CircleStop,
  CircleX,
  LoaderCircle,
  Unplug,
} from '@lucide/vue'
import type { Component } from 'vue'
import type { Counts, Run, State, Status, Task } from '../api/types'
import type { Share, Tone } from '../graph/look'
import { duration, millisecondsOf } from '../ui/time'

/** Each has an icon of its own, so that colour is never the only sign. */
export const STATES: Record<State | Status, { tone: Tone; icon: Component }> = {
  pending: { tone: 'idle', icon: CircleDashed },
  running: { tone: 'busy', icon: LoaderCircle },
  succeeded: { tone: 'good', icon: CircleCheck },
  skipped: { tone: 'calm', icon: CheckCheck },
  failed: { tone: 'bad', icon: CircleX },
  blocked: { tone: 'warn', icon: Ban },
  canceled: { tone: 'warn', icon: CircleStop },
  interrupted: { tone: 'warn', icon: Unplug },
  missed: { tone: 'warn', icon: CalendarX },
}

/** In the order of a progress bar. */
export const TASK_STATES: readonly State[] = [
  'skipped',
  'succeeded',
  'failed',
  'blocked',
  'canceled',
  'running',
  'pending',
]
export const STATUSES: readonly Status[] = ['running', 'succeeded', 'failed', 'canceled', 'interrupted', 'missed']

export const statesIn = (counts: Counts) => TASK_STATES.filter((state) => counts[state])

export const sharesOf = (counts: Counts): Share[] =>
  TASK_STATES.map((state) => ({ tone: STATES[state].tone, count: counts[state] ?? 0 }))

export const doneOf = (counts: Counts) => (counts.succeeded ?? 0) + (counts.skipped ?? 0)

/** When a run began or, if it was missed, should have. */
export const timeOf = (run: Run) => (run.status === 'missed' ? run.scheduled : undefined) ?? run.start

/** One state for many tasks: the one that most needs attention. */
export function overallState(counts: Counts): State {
  const byUrgency = ['failed', 'running', 'canceled', 'blocked', 'pending', 'succeeded'] as const
  return byUrgency.find((state) => counts[state]) ?? 'skipped'
}

/** How long a task ran or has been running. One that waits or never ran has no duration. */
export const taskMilliseconds = (task: Task) =>
  (task.end || task.state === 'running') && task.attempts > 0 ? millisecondsOf(task) : undefined

export const taskDuration = (task: Task) => duration(taskMilliseconds(task))
