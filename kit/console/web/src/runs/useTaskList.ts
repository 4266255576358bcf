import { computed, ref, watch } from 'vue'
import { api } from '../api/client'
import type { Task, TaskFilter } from '../api/types'
import { useResource } from '../api/useResource'
import { matcher } from '../ui/text'
import { taskMilliseconds } from './states'
import type { LiveRun } from './useRun'

export const PAGE_SIZE = 1000

export function filterTasks(tasks: Iterable<Task>, { q, type, state, order }: TaskFilter): Task[] {
  const accepts = matcher(q)
  const rank = (task: Task) => {
    if (order === 'duration') return -(taskMilliseconds(task) ?? -1)
    return task.start ? Date.parse(task.start) : Number.MAX_SAFE_INTEGER
  }
  return [...tasks]
    .filter((task) => (!type || task.type === type) && (!state || task.state === state) && accepts(task.name))
    .map((task) => ({ task, rank: rank(task) }))
    .sort((a, b) => a.rank - b.rank || a.task.index - b.task.index)
    .map(({ task }) => task)
}

/** The tasks that pass a filter: all of them when the page has them, or else a page at a time from the server. */
export function useTaskList(live: LiveRun, filter: () => TaskFilter) {
  const offset = ref(0)
  const filterKey = () => JSON.stringify(filter())
  watch(filterKey, () => (offset.value = 0))
  const { data: page, error } = useResource(
    async () =>
      live.huge.value ? api.tasks(live.id, { ...filter(), offset: offset.value, limit: PAGE_SIZE }) : undefined,
    [filterKey, offset, () => live.huge.value && live.revision.value],
    400,
  )
  // As in the run's counts, a job that only stands for its parts has no state or type of its own, nor has the task
  // that a job names.
  const isCounted = (task: Task) => !task.named && (!task.joins || live.partsOf(task).length === 0)
  const isListed = (task: Task) => !(filter().state || filter().type) || isCounted(task)
  const tasks = computed(() =>
    live.huge.value ? page.value?.tasks : filterTasks(live.tasks.values(), filter()).filter(isListed),
  )
  const total = computed(() => page.value?.total ?? tasks.value?.length ?? 0)
  return { tasks, total, offset, error }
}
