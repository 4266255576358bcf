import type { Edge } from './geometry'

export function successors(edges: Iterable<Edge>): Map<string, string[]> {
  const next = new Map<string, string[]>()
  for (const [from, to] of edges) {
    const known = next.get(from)
    if (known) known.push(to)
    else next.set(from, [to])
  }
  return next
}

export const predecessors = (edges: readonly Edge[]) => successors(edges.map(([from, to]) => [to, from]))

/** Everything reachable from start, itself included, each with the step before it on a shortest path. */
export function reachable(edges: readonly Edge[], start: string): Map<string, string | undefined> {
  const next = successors(edges)
  const cameFrom = new Map<string, string | undefined>([[start, undefined]])
  // A Map's iterator also visits what is added on the way, which makes it a queue.
  for (const id of cameFrom.keys()) {
    for (const to of next.get(id) ?? []) if (!cameFrom.has(to)) cameFrom.set(to, id)
  }
  return cameFrom
}

/** The shortest cycle that a new edge would close, starting with that edge and ending where it began. */
export function cycleClosedBy(edges: readonly Edge[], [from, to]: Edge): string[] | undefined {
  const cameFrom = reachable(edges, to)
  if (!cameFrom.has(from)) return undefined
  const back = []
  for (let id: string | undefined = from; id !== undefined; id = cameFrom.get(id)) back.push(id)
  return [from, ...back.reverse()]
}
