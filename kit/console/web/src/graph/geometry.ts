export interface Point {
  x: number
  y: number
}

export interface Rect extends Point {
  width: number
  height: number
}

export type Edge = readonly [from: string, to: string]
export type Positions = ReadonlyMap<string, Point>

/** Every box has one size, so a graph is laid out, culled and hit-tested without measuring the page. */
export const BOX = { width: 208, height: 56 }

export const boxAt = (corner: Point): Rect => ({ x: corner.x, y: corner.y, ...BOX })

export const centerOf = (r: Rect): Point => ({ x: r.x + r.width / 2, y: r.y + r.height / 2 })

export const sameEdge = (a: Edge, b: Edge): boolean => a[0] === b[0] && a[1] === b[1]

export function overlap(a: Rect, b: Rect): boolean {
  return a.x <= b.x + b.width && b.x <= a.x + a.width && a.y <= b.y + b.height && b.y <= a.y + a.height
}

export function spanning(a: Point, b: Point): Rect {
  return { x: Math.min(a.x, b.x), y: Math.min(a.y, b.y), width: Math.abs(a.x - b.x), height: Math.abs(a.y - b.y) }
}

export function grow(r: Rect, by: number): Rect {
  return { x: r.x - by, y: r.y - by, width: r.width + 2 * by, height: r.height + 2 * by }
}

/** The smallest rectangle round the boxes at these corners. */
export function bounds(corners: Iterable<Point>): Rect | undefined {
  const low = { x: Infinity, y: Infinity }
  const high = { x: -Infinity, y: -Infinity }
  for (const { x, y } of corners) {
    low.x = Math.min(low.x, x)
    low.y = Math.min(low.y, y)
    high.x = Math.max(high.x, x + BOX.width)
    high.y = Math.max(high.y, y + BOX.height)
  }
  return low.x === Infinity ? undefined : spanning(low, high)
}

export function boxesIn(positions: Positions, area: Rect): string[] {
  const ids = []
  for (const [id, corner] of positions) if (overlap(boxAt(corner), area)) ids.push(id)
  return ids
}

export function boxUnder(positions: Positions, point: Point, slack = 0): string | undefined {
  return boxesIn(positions, grow(spanning(point, point), slack)).at(-1)
}

/** The nearest box in a direction, preferring those straight ahead. */
export function boxToward(positions: Positions, from: Point, direction: Point): string | undefined {
  let best: string | undefined
  let lowest = Infinity
  for (const [id, { x, y }] of positions) {
    const ahead = (x - from.x) * direction.x + (y - from.y) * direction.y
    const aside = Math.abs((x - from.x) * direction.y + (y - from.y) * direction.x)
    const cost = ahead + 2 * aside
    if (ahead > 0 && cost < lowest) [best, lowest] = [id, cost]
  }
  return best
}

const MAX_BEND = 200

export type Curve = readonly [Point, Point, Point, Point]

/** The cubic Bézier from the right side of one box to the left side of another. */
export function curveOf(positions: Positions, edge: Edge): Curve | undefined {
  const from = positions.get(edge[0])
  const to = positions.get(edge[1])
  if (!from || !to) return undefined
  const start = { x: from.x + BOX.width, y: from.y + BOX.height / 2 }
  const end = { x: to.x - 5, y: to.y + BOX.height / 2 }
  const bend = Math.min(MAX_BEND, Math.max(40, Math.abs(end.x - start.x) / 2))
  // An edge that runs backwards along a row swings below it, or the boxes would hide it.
  const sag = end.x < from.x && Math.abs(end.y - start.y) < 3 * BOX.height ? MAX_BEND : 0
  return [start, { x: start.x + bend, y: start.y + sag }, { x: end.x - bend, y: end.y + sag }, end]
}

export function pointOn([a, b, c, d]: Curve, t: number): Point {
  const u = 1 - t
  const mix = (k: keyof Point) => u ** 3 * a[k] + 3 * u * u * t * b[k] + 3 * u * t * t * c[k] + t ** 3 * d[k]
  return { x: mix('x'), y: mix('y') }
}

function distanceToSegment(p: Point, a: Point, b: Point): number {
  const [dx, dy] = [b.x - a.x, b.y - a.y]
  const t = Math.max(0, Math.min(1, ((p.x - a.x) * dx + (p.y - a.y) * dy) / (dx * dx + dy * dy || 1)))
  return Math.hypot(p.x - a.x - t * dx, p.y - a.y - t * dy)
}

/** The edge that passes closest to a point, if within reach. */
export function edgeNear(positions: Positions, edges: readonly Edge[], point: Point, reach: number): Edge | undefined {
  const steps = 24
  const around = grow(spanning(point, point), reach + BOX.width)
  let best: Edge | undefined
  for (const edge of edges) {
    const curve = curveOf(positions, edge)
    if (!curve || !overlap(spanning(curve[0], curve[3]), around)) continue
    for (let i = 0; i < steps; i++) {
      const distance = distanceToSegment(point, pointOn(curve, i / steps), pointOn(curve, (i + 1) / steps))
      if (distance < reach) [best, reach] = [edge, distance]
    }
  }
  return best
}
