import type { ViewportTransform } from '@vue-flow/core'
import { BOX, boxAt, curveOf, grow, overlap, sameEdge, spanning } from './geometry'
import type { Curve, Edge, Positions, Rect } from './geometry'
import type { Look } from './look'

export interface Picture {
  viewport: ViewportTransform
  /** The part of the graph in view. */
  area: Rect
  positions: Positions
  edges: readonly Edge[]
  selection: ReadonlySet<string>
  activeEdge: Edge | undefined
  /** A path of boxes to draw as an error. */
  cycle: readonly string[]
  /** Set when there are too many boxes in view for the page to hold, so they are painted too. */
  look: ((id: string) => Look) | undefined
  color: (name: string) => string
}

/** Past this many, edges are straight hairlines, which are far cheaper than curves. */
const MAX_CURVES = 400

/** Below this, a box is only a patch of colour. */
export const LEGIBLE_ZOOM = 0.3

export function paint(pen: CanvasRenderingContext2D, picture: Picture): void {
  const { viewport, area, positions, selection, activeEdge, cycle, color } = picture
  const scale = devicePixelRatio * viewport.zoom
  pen.resetTransform()
  pen.clearRect(0, 0, pen.canvas.width, pen.canvas.height)
  pen.setTransform(scale, 0, 0, scale, viewport.x * devicePixelRatio, viewport.y * devicePixelRatio)

  const near = grow(area, BOX.width)
  const plain: Curve[] = []
  const lit: Curve[] = []
  for (const edge of picture.edges) {
    const curve = curveOf(positions, edge)
    if (!curve || !overlap(spanning(curve[0], curve[3]), near)) continue
    const active = selection.has(edge[0]) || selection.has(edge[1]) || (activeEdge && sameEdge(edge, activeEdge))
    ;(active ? lit : plain).push(curve)
  }
  const refused = cycle.slice(1).flatMap((to, i) => {
    const curve = curveOf(positions, [cycle[i] ?? to, to])
    return curve ? [curve] : []
  })
  // In a crowd, edges that only pass through the view tell nothing.
  const endsInView = ([start, , , end]: Curve) =>
    overlap(spanning(start, start), area) || overlap(spanning(end, end), area)
  paintEdges(pen, plain.length > MAX_CURVES ? plain.filter(endsInView) : plain, color('edge'), 1.5, scale)
  paintEdges(pen, lit, color('accent'), 2, scale)
  paintEdges(pen, refused, color('bad'), 2.5, scale)
  if (picture.look) paintBoxes(pen, picture, picture.look)
}

function paintEdges(pen: CanvasRenderingContext2D, curves: Curve[], color: string, width: number, scale: number): void {
  const crowded = curves.length > MAX_CURVES
  pen.strokeStyle = pen.fillStyle = color
  pen.globalAlpha = Math.max(0.05, Math.min(1, Math.sqrt(30 / curves.length)))
  pen.lineWidth = crowded ? 0.99 / scale : Math.max(width, 0.99 / scale)
  for (const [a, b, c, d] of curves) {
    pen.beginPath()
    pen.moveTo(a.x, a.y)
    if (crowded) pen.lineTo(d.x, d.y)
    else pen.bezierCurveTo(b.x, b.y, c.x, c.y, d.x - 6, d.y)
    pen.stroke()
    if (crowded) continue
    pen.beginPath()
    pen.moveTo(d.x, d.y)
    pen.lineTo(d.x - 8, d.y - 4.5)
    pen.lineTo(d.x - 8, d.y + 4.5)
    pen.fill()
  }
  pen.globalAlpha = 1
}

function paintBoxes(pen: CanvasRenderingContext2D, picture: Picture, look: (id: string) => Look): void {
  const { viewport, area, positions, selection, color } = picture
  const legible = viewport.zoom >= LEGIBLE_ZOOM
  pen.font = '24px system-ui, sans-serif'
  pen.strokeStyle = color('text')
  pen.lineWidth = 1.5 / viewport.zoom
  pen.textBaseline = 'middle'
  for (const [id, corner] of positions) {
    if (!overlap(boxAt(corner), area)) continue
    const { title, tone, state } = look(id)
    // From afar, what is at rest is paler, so that what runs or has failed stands out.
    pen.globalAlpha = legible || ['bad', 'busy', 'warn'].includes(tone) ? 1 : 0.6
    pen.fillStyle = color(legible ? `${tone}-soft` : tone)
    pen.fillRect(corner.x, corner.y, BOX.width, BOX.height)
    pen.globalAlpha = 1
    if (!legible && state === 'skipped') pen.clearRect(corner.x + 8, corner.y + 8, BOX.width - 16, BOX.height - 16)
    if (selection.has(id)) pen.strokeRect(corner.x, corner.y, BOX.width, BOX.height)
    if (!legible) continue
    pen.fillStyle = color(tone)
    pen.fillRect(corner.x, corner.y, 8, BOX.height)
    pen.fillStyle = color('text')
    const label = title.length > 20 ? `${title.slice(0, 9)}…${title.slice(-9)}` : title
    pen.fillText(label, corner.x + 14, corner.y + BOX.height / 2, BOX.width - 20)
  }
}
