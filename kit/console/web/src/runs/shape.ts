import type { Group, Task } from '../api/types'
import type { Edge, Positions } from '../graph/geometry'
import { completeLayout, layout } from '../graph/layout'

export interface Shape {
  positions: Positions
  edges: readonly Edge[]
  /** The tasks behind each box, its own first. There are several when a job is another flow. */
  members: ReadonlyMap<string, readonly number[]>
  /** The box that shows each task. */
  boxOf: ReadonlyMap<number, string>
}

/** A run's graph as its flow was drawn: one box for each job or Go task, named by its task's index. */
export function shapeOfTasks(unordered: Iterable<Task>): Shape {
  const tasks = [...unordered].sort((a, b) => a.index - b.index)
  const jobs = new Map<string | undefined, Task>(
    tasks.filter((task) => task.job === task.name).map((task) => [task.job, task]),
  )
  const ownerOf = (task: Task) => (task.job === task.name ? task : (jobs.get(task.job) ?? task))
  const boxOf = new Map(tasks.map((task) => [task.index, String(ownerOf(task).index)]))
  const owners = tasks.filter((task) => ownerOf(task) === task)
  const members = new Map(owners.map((task) => [String(task.index), [task.index]]))
  const edges = new Map<string, Edge>()
  for (const task of tasks) {
    const to = String(ownerOf(task).index)
    if (ownerOf(task) !== task) members.get(to)?.push(task.index)
    for (const index of task.requires) {
      const from = boxOf.get(index)
      if (from !== undefined && from !== to) edges.set(`${from} ${to}`, [from, to])
    }
  }
  const saved = new Map(owners.flatMap((task) => (task.position ? [[String(task.index), task.position] as const] : [])))
  const names = new Map(owners.map((task) => [String(task.index), task.name]))
  const unique = [...edges.values()]
  return {
    positions: completeLayout([...members.keys()], unique, saved, (id) => names.get(id) ?? id),
    edges: unique,
    members,
    boxOf,
  }
}

/** One box for each type of task, named by the type. */
export function shapeOfGroups(groups: readonly Pick<Group, 'type' | 'requires'>[]): Shape {
  const edges = groups.flatMap(({ type, requires }) =>
    requires.filter((from) => from !== type).map((from): Edge => [from, type]),
  )
  return {
    positions: layout(
      groups.map(({ type }) => type),
      edges,
    ),
    edges,
    members: new Map(),
    boxOf: new Map(),
  }
}
