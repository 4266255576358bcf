import { computed, onScopeDispose, ref, shallowReactive, shallowRef, watch } from 'vue'
import { api } from '../api/client'
import { follow, unfollow, type Follower } from '../api/live'
import type { Group, Run, Task } from '../api/types'
import { summaryOf } from './summary'
import { useLog } from './useLog'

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
  const log = useLog(id, loggedTask)

  function reshapes(task: Task) {
    const known = tasks.get(task.index)
    return known?.requires.length !== task.requires.length || known.parent !== task.parent
  }

  /** The indexes of each job's own parts, by its name. */
  const parts = shallowRef(new Map<string | undefined, number[]>())
  function findParts() {
    const found = new Map<string | undefined, number[]>()
    for (const { parent, index } of tasks.values()) {
      if (parent !== undefined && !found.get(parent)?.push(index)) found.set(parent, [index])
    }
    parts.value = found
  }
  watch(shape, findParts)
  const partsOf = (task: Task) => (parts.value.get(task.name) ?? []).flatMap((index) => tasks.get(index) ?? [])
  const summary = (task: Task) => summaryOf(task, partsOf, run.value?.status ?? 'running')

  const follower: Follower = {
    query: () => ({ run: id, since: run.value?.revision, log: loggedTask() ?? 'all', after: log.cursor() }),
    onRun(change) {
      run.value = change.run
      groups.value = change.groups
      huge.value = change.tasks === null
      if (huge.value) tasks.clear()
      if (change.tasks?.some(reshapes)) shape.value++
      for (const task of change.tasks ?? []) tasks.set(task.index, task)
    },
    onLog: log.receive,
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
    log.reset()
    if (state === 'open') follow(follower)
  })
  onScopeDispose(() => {
    state = 'closed'
    unfollow(follower)
  })

  const revision = computed(() => run.value?.revision)
  return { id, run, revision, error, open, groups, tasks, huge, shape, partsOf, summary, log }
}

export type LiveRun = ReturnType<typeof useRun>
