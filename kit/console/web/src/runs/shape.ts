import type { Group, Task } from '../api/types'
import type { Edge, Positions } from '../graph/geometry'
import { completeLayout, layout } from '../graph/layout'

export interface Shape {
  positions: Positions
  edges: readonly Edge[]
  /** The box that shows each task. */
  boxOf: ReadonlyMap<number, string>
}

/**
 * A run's graph as its flow was drawn: one box for each job or Go task, named by its task's index. A job stands for its
 * parts too, unless it is among the `opened`.
 */
export function shapeOfTasks(unordered: Iterable<Task>, opened: ReadonlySet<string> = new Set()): Shape {
  const tasks = [...unordered].sort((a, b) => a.index - b.index)
  const byName = new Map<string | undefined, Task>(tasks.map((task) => [task.name, task]))
  const ownerOf = (task: Task): Task => {
    const parent = byName.get(task.parent)
    if (!parent || parent === task) return task
    const outer = ownerOf(parent)
    return outer === parent && opened.has(parent.name) ? task : outer
  }
  const boxOf = new Map(tasks.map((task) => [task.index, String(ownerOf(task).index)]))
  const owners = tasks.filter((task) => ownerOf(task) === task)
  const edges = new Map<string, Edge>()
  for (const task of tasks) {
    const to = String(ownerOf(task).index)
    for (const index of task.requires) {
      const from = boxOf.get(index)
      if (from !== undefined && from !== to) edges.set(`${from} ${to}`, [from, to])
    }
  }
  // A job that is open follows what its parts follow, through them.
  const parents = new Map(owners.map(({ index, parent }) => [String(index), parent]))
  for (const [from, to] of [...edges.values()]) {
    const parent = parents.get(to)
    if (parent !== undefined && parents.get(from) !== parent) edges.delete(`${from} ${byName.get(parent)?.index}`)
  }
  // The drawing left no room for a job's parts.
  const drawn = owners.some((task) => task.parent) ? [] : owners
  const saved = new Map(drawn.flatMap((task) => (task.position ? [[String(task.index), task.position] as const] : [])))
  const names = new Map(owners.map((task) => [String(task.index), task.name]))
  const unique = [...edges.values()]
  return {
    positions: completeLayout([...names.keys()], unique, saved, (id) => names.get(id) ?? id),
    edges: unique,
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
    boxOf: new Map(),
  }
}
