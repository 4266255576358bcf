import type { VueFlowStore } from '@vue-flow/core'
import { computed } from 'vue'
import { bounds, boxAt, centerOf, grow, overlap, BOX, type Point, type Positions, type Rect } from './geometry'

export const ZOOM = { min: 0.01, max: 2 }
const MARGIN = 48
/** Where names read well, the least that will do, and the most boxes for which that matters more than seeing all. */
const READABLE = { zoom: 0.65, least: 0.55, boxes: 500 }

/** What part of a graph is in view, and the ways to change that. */
export function useCamera(flow: VueFlowStore, positions: () => Positions) {
  const area = computed<Rect>(() => {
    const { x, y, zoom } = flow.viewport.value
    const { width, height } = flow.dimensions.value
    return { x: -x / zoom, y: -y / zoom, width: width / zoom, height: height / zoom }
  })

  function lookAt(center: Point, wanted: number) {
    const zoom = Math.max(ZOOM.min, Math.min(ZOOM.max, wanted))
    const { width, height } = flow.dimensions.value
    const viewport = { x: Math.round(width / 2 - center.x * zoom), y: Math.round(height / 2 - center.y * zoom), zoom }
    void flow.setViewport(viewport)
  }

  let fitted: { view: string; again: () => void } | undefined

  function frame() {
    const all = bounds(positions().values()) ?? boxAt({ x: 0, y: 0 })
    const { width, height } = flow.dimensions.value
    return { all, zoom: Math.min(1, (width - MARGIN) / all.width, (height - 2 * MARGIN) / all.height) }
  }

  function fit() {
    const { all, zoom } = frame()
    lookAt(centerOf(all), zoom)
    fitted = { view: JSON.stringify(flow.viewport.value), again: fit }
  }

  /** Shows all if that can be read, or else as much as can be, round a box or from the graph's start. */
  function fitReadably(landmark: () => string | undefined) {
    const { all, zoom } = frame()
    const corner = positions().get(landmark() ?? '')
    const wanted = corner ? centerOf(boxAt(corner)) : { x: all.x, y: centerOf(all).y }
    const within = (at: number, start: number, length: number, room: number) => {
      const half = (room / 2 - MARGIN) / READABLE.zoom
      return length < 2 * half ? start + length / 2 : Math.max(start + half, Math.min(start + length - half, at))
    }
    const { width, height } = flow.dimensions.value
    const center = { x: within(wanted.x, all.x, all.width, width), y: within(wanted.y, all.y, all.height, height) }
    if (zoom >= READABLE.least || positions().size > READABLE.boxes) lookAt(centerOf(all), zoom)
    else lookAt(center, READABLE.zoom)
    fitted = { view: JSON.stringify(flow.viewport.value), again: () => fitReadably(landmark) }
  }

  /** Fits again, unless the view has been moved since the last time. */
  function refit() {
    if (fitted?.view === JSON.stringify(flow.viewport.value)) fitted.again()
  }

  /** Brings a box into view at a legible size, unless it is so already. */
  function reveal(id: string) {
    const corner = positions().get(id)
    if (!corner) return
    const { zoom } = flow.viewport.value
    const center = centerOf(boxAt(corner))
    const inView = overlap({ ...center, width: 0, height: 0 }, grow(area.value, -BOX.width / 2))
    if (zoom < 0.45) lookAt(center, 0.9)
    else if (!inView) lookAt(center, zoom)
  }

  const zoomBy = (factor: number) => lookAt(centerOf(area.value), flow.viewport.value.zoom * factor)
  const pointAt = (at: { clientX: number; clientY: number }): Point =>
    flow.screenToFlowCoordinate({ x: at.clientX, y: at.clientY })

  return { area, fit, fitReadably, refit, reveal, zoomBy, pointAt }
}
