import { computed, onScopeDispose, ref, shallowReactive, shallowRef, watch } from 'vue'
import { api } from '../api/client'
import { follow, unfollow, type Follower } from '../api/live'
import type { Group, Line, Run, Task } from '../api/types'
import { lastLines } from './lastLines'

/** There is less room while the reader is at the end of the log, and does not miss the rest. */
const ROOM = { following: { lines: 300, characters: 60_000 }, reading: { lines: 20_000, characters: 4_000_000 } }

/** A run as it stands, kept current by the event stream, with the log of one task or of all. */
export function useRun(id: number, loggedTask: () => number | undefined) {
  const run = shallowRef<Run>()
  const error = shallowRef<unknown>()
  const groups = shallowRef<Group[]>([])
  const tasks = shallowReactive(new Map<number, Task>())
  /** The run has too many tasks to be sent whole. */
  const huge = ref(false)
  /** Counts changes to which tasks and edges there are, so that a change of state lays nothing out again. */
  const shape = ref(0)
  const log = shallowReactive({ lines: [] as readonly Line[], earlier: false, following: true })

  const follower: Follower = {
    query: () => ({ run: id, since: run.value?.revision, log: loggedTask() ?? 'all', after: log.lines.at(-1)?.n }),
    onRun(change) {
      run.value = change.run
      groups.value = change.groups
      huge.value = change.tasks === null
      if (huge.value) tasks.clear()
      if (change.tasks?.some((task) => tasks.get(task.index)?.requires.length !== task.requires.length)) shape.value++
      for (const task of change.tasks ?? []) tasks.set(task.index, task)
    },
    onLog({ lines, gap = false }) {
      const all = gap ? lines : [...log.lines, ...lines]
      log.lines = lastLines(all, log.following ? ROOM.following : ROOM.reading)
      log.earlier ||= gap || log.lines.length < all.length
    },
  }

  // EventSource does not say why it was refused, so the run is first asked for by itself.
  let state: 'new' | 'open' | 'closed' = 'new'
  async function open() {
    try {
      await api.run(id)
      error.value = undefined
      if (state === 'closed') return
      state = 'open'
      follow(follower)
    } catch (thrown) {
      error.value = thrown
    }
  }
  void open()

  watch(loggedTask, () => {
    Object.assign(log, { lines: [], earlier: false, following: true })
    if (state === 'open') follow(follower)
  })
  onScopeDispose(() => {
    state = 'closed'
    unfollow(follower)
  })

  async function loadEarlier() {
    const [task, first] = [loggedTask(), log.lines[0]]
    const { lines, more } = await api.log(id, { task, before: first?.n })
    if (task === loggedTask() && first === log.lines[0])
      Object.assign(log, { lines: [...lines, ...log.lines], earlier: more })
  }

  const revision = computed(() => run.value?.revision)
  return { id, run, revision, error, open, groups, tasks, huge, shape, log, loadEarlier }
}

export type LiveRun = ReturnType<typeof useRun>
