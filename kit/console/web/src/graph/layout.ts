import dagre from '@dagrejs/dagre'
import { BOX, bounds, type Edge, type Point, type Positions } from './geometry'
import { predecessors, successors } from './paths'

const GAP = { x: 64, y: 24 }
const PITCH = { x: BOX.width + GAP.x, y: BOX.height + GAP.y }

/** Past these, dagre takes seconds, or draws one column many screens tall. */
const DAGRE_LIMIT = { boxes: 250, edges: 500, level: 12 }

const collator = new Intl.Collator('en', { numeric: true })

/**
 * Places boxes left to right, each after those it depends on. Ties go by name, not by the order given, so that a flow
 * looks the same in the editor as in a run.
 */
export function layout(
  unordered: readonly string[],
  allEdges: readonly Edge[],
  nameOf = (id: string) => id,
): Map<string, Point> {
  const ids = unordered.toSorted((a, b) => collator.compare(nameOf(a), nameOf(b)))
  const ranks = new Map(ids.map((id, rank) => [id, rank]))
  const compare = (a: string, b: string) => (ranks.get(a) ?? 0) - (ranks.get(b) ?? 0)
  const edges = allEdges
    .filter(([from, to]) => from !== to && ranks.has(from) && ranks.has(to))
    .sort((a, b) => compare(a[0], b[0]) || compare(a[1], b[1]))
  const levels = levelsOf(ids, edges)
  const small =
    ids.length <= DAGRE_LIMIT.boxes &&
    edges.length <= DAGRE_LIMIT.edges &&
    levels.every((level) => level.length <= DAGRE_LIMIT.level)
  return small ? withDagre(ids, edges) : inBlocks(levels, edges, ids.length)
}

/** Keeps the saved positions, and lays out the boxes that have none below them. */
export function completeLayout(
  ids: readonly string[],
  edges: readonly Edge[],
  saved: Positions,
  nameOf?: (id: string) => string,
): Map<string, Point> {
  const taken = bounds(ids.flatMap((id) => saved.get(id) ?? []))
  const origin = taken ? { x: taken.x, y: taken.y + taken.height + 2 * GAP.y } : { x: 0, y: 0 }
  const added = layout(
    ids.filter((id) => !saved.has(id)),
    edges,
    nameOf,
  )
  return new Map(
    ids.map((id) => {
      const fresh = added.get(id)
      return [id, fresh ? { x: fresh.x + origin.x, y: fresh.y + origin.y } : (saved.get(id) ?? origin)]
    }),
  )
}

function withDagre(ids: readonly string[], edges: readonly Edge[]): Map<string, Point> {
  if (ids.length === 0) return new Map()
  // Dagre keeps nodes in plain objects, where a name such as __proto__ is not safe.
  const keys = new Map(ids.map((id, index) => [id, `n${index}`]))
  const keyOf = (id: string) => keys.get(id) ?? ''
  const graph = new dagre.graphlib.Graph()
  graph.setGraph({ rankdir: 'LR', nodesep: GAP.y, ranksep: GAP.x })
  const centers = ids.map((id) => ({ id, box: { ...BOX, x: 0, y: 0 } }))
  for (const { id, box } of centers) graph.setNode(keyOf(id), box)
  for (const [from, to] of edges) graph.setEdge(keyOf(from), keyOf(to), {})
  dagre.layout(graph)
  // Dagre is as content with the mirror image, so take the one whose names read downwards.
  const slope = centers.reduce((sum, { box }, i) => sum + box.y * (2 * i + 1 - ids.length), 0)
  const bottom = Math.max(...centers.map(({ box }) => box.y))
  const topOf = (y: number) => (slope < 0 ? bottom - y : y - BOX.height / 2)
  return new Map(
    centers.map(({ id, box }) => [id, { x: Math.round(box.x - BOX.width / 2), y: Math.round(topOf(box.y)) }]),
  )
}

/** Groups boxes by their longest distance from a start. What lies on or behind a cycle comes last. */
function levelsOf(ids: readonly string[], edges: readonly Edge[]): string[][] {
  const next = successors(edges)
  const waiting = new Map<string, number>()
  for (const [, to] of edges) waiting.set(to, (waiting.get(to) ?? 0) + 1)
  const release = (id: string) => {
    const left = (waiting.get(id) ?? 0) - 1
    waiting.set(id, left)
    return left === 0
  }
  const levels = []
  let level = ids.filter((id) => !waiting.has(id))
  while (level.length > 0) {
    levels.push(level)
    level = level.flatMap((id) => (next.get(id) ?? []).filter(release))
  }
  const stuck = ids.filter((id) => waiting.get(id))
  return stuck.length > 0 ? [...levels, stuck] : levels
}

/** Wraps each level into a block of columns, so that the whole has about the shape of a screen. */
function inBlocks(levels: string[][], edges: readonly Edge[], count: number): Map<string, Point> {
  const before = predecessors(edges)
  const maxRows = Math.ceil(Math.sqrt(2.5 * count))
  const placed = new Map<string, Point>()
  const pull = (id: string) => {
    const parents = before.get(id) ?? []
    return parents.reduce((sum, parent) => sum + (placed.get(parent)?.y ?? 0), 0) / (parents.length || 1)
  }
  let left = 0
  for (const level of levels) {
    const columns = Math.ceil(level.length / maxRows)
    const rows = Math.ceil(level.length / columns)
    const ordered = level.map((id) => ({ id, y: pull(id) })).sort((a, b) => a.y - b.y)
    ordered.forEach(({ id }, i) => {
      const column = i % columns
      // Staggered like bricks, so that a level does not read as a chain where an edge passes behind a neighbour.
      const row = Math.floor(i / columns) + (column % 2) / 2
      placed.set(id, { x: left + column * PITCH.x, y: (row - rows / 2) * PITCH.y })
    })
    left += (columns + (rows > 10 ? 1 : 0)) * PITCH.x
  }
  return placed
}
