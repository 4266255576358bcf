// The page's one event stream. Browsers allow six connections to a host, so a hidden tab gives its own up.
import { ref, shallowReactive } from 'vue'
import { url, type Query } from './client'
import type { LogBatch, Run, RunGraph } from './types'

const RETRY_MS = 2000
const MAX_REMEMBERED_RUNS = 500

export interface Follower {
  /** Asked at each opening, so that it can carry the cursors reached so far. */
  query: () => Query
  onRun: (change: RunGraph) => void
  onLog: (batch: LogBatch) => void
}

export const disconnected = ref(false)
/** These count changes: of any flow file, and of which runs there are or how they stand. */
export const flowChanges = ref(0)
export const runChanges = ref(0)

const recentRuns = shallowReactive(new Map<number, Run>())
let source: EventSource | undefined
let follower: Follower | undefined
let retry: ReturnType<typeof setTimeout> | undefined

/** The newest known form of a run. */
export function freshest(run: Run): Run {
  const recent = recentRuns.get(run.id)
  return recent && recent.revision > run.revision ? recent : run
}

function remember({ runs }: { runs: Run[] }) {
  if (runs.some((run) => recentRuns.get(run.id)?.status !== run.status)) runChanges.value++
  if (recentRuns.size > MAX_REMEMBERED_RUNS) recentRuns.clear()
  for (const run of runs) recentRuns.set(run.id, run)
}

/** Opens the stream afresh, for the given run or for none. */
export function follow(next: Follower | undefined): void {
  follower = next
  source?.close()
  clearTimeout(retry)
  if (document.hidden) return

  const opened = (source = new EventSource(url('events', next?.query())))
  const on = (name: string, handle?: (data: never) => unknown) =>
    opened.addEventListener(name, (event: MessageEvent<string>) => handle?.(JSON.parse(event.data) as never))
  on('flows', () => flowChanges.value++)
  on('runs', remember)
  on('run', next?.onRun)
  on('log', next?.onLog)
  opened.onopen = () => {
    disconnected.value = false
    // Runs may have been pruned meanwhile, or the history begun again.
    recentRuns.clear()
    runChanges.value++
  }
  opened.onerror = () => {
    disconnected.value = true
    // The browser reconnects by itself after a broken connection, but not after an error status.
    if (opened.readyState === EventSource.CLOSED) retry = setTimeout(() => follow(follower), RETRY_MS)
  }
}

export function unfollow(leaving: Follower): void {
  if (follower === leaving) follow(undefined)
}

export function connect(): void {
  document.addEventListener('visibilitychange', () => follow(follower))
  follow(follower)
}
