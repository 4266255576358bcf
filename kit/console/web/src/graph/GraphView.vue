<script setup lang="ts">
// Vue Flow pans, zooms, drags and connects. It is given only the boxes in view, and no edges: those, and the boxes
// of a far view, are painted on a canvas, so the size of the page does not depend on the size of the graph.
import { Maximize, Unlink, ZoomIn, ZoomOut } from '@lucide/vue'
import { useVueFlow, VueFlow, type NodeDragEvent } from '@vue-flow/core'
import { computed, ref, shallowRef, useId, useTemplateRef, watch } from 'vue'
import { t } from '../i18n'
import IconButton from '../ui/IconButton.vue'
import { boxesIn, boxToward, boxUnder, curveOf, edgeNear, grow, pointOn, spanning } from './geometry'
import type { Edge, Point, Positions, Rect } from './geometry'
import GraphBox from './GraphBox.vue'
import GraphCanvas from './GraphCanvas.vue'
import GraphFinder from './GraphFinder.vue'
import type { Look } from './look'
import { LEGIBLE_ZOOM } from './paint'
import { useCamera, ZOOM } from './useCamera'

const MAX_BOXES = 160
const GRID = 8
const ARROWS: Partial<Record<string, Point>> = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
}

const props = defineProps<{
  positions: Positions
  edges: readonly Edge[]
  look: (id: string) => Look
  editable?: boolean
  cycle?: readonly string[]
  /** The graph opens at a size that can be read, with the box that this gives in view. */
  landmark: () => string | undefined
}>()
const selection = defineModel<ReadonlySet<string>>('selection', { required: true })
const emit = defineEmits<{
  connect: [edge: Edge]
  disconnect: [edge: Edge]
  move: [by: Point, stepwise: boolean]
  remove: []
  open: [id: string]
  ready: []
}>()

const flowId = useId()
const flow = useVueFlow(flowId)
const surface = useTemplateRef('surface')
const dragged = shallowRef<Point>()
const band = shallowRef<Rect>()
const activeEdge = shallowRef<Edge>()
const hovered = ref<string>()

const shown = computed<Positions>(() => {
  const by = dragged.value
  if (!by) return props.positions
  return new Map(
    [...props.positions].map(([id, p]) => [id, selection.value.has(id) ? { x: p.x + by.x, y: p.y + by.y } : p]),
  )
})
const camera = useCamera(flow, () => shown.value)
/** No box is shown before the first view is chosen, or it would move from under the pointer. */
const ready = ref(false)
const inView = computed(() => {
  if (!ready.value) return []
  return shown.value.size <= MAX_BOXES ? [...shown.value.keys()] : boxesIn(shown.value, grow(camera.area.value, 40))
})
const far = computed(() => inView.value.length > MAX_BOXES)

const boxes = computed<{ id: string; position: Point }[]>((previous = []) => {
  // The selection stays in the page, so that it can be dragged from afar, and is not dropped in mid-drag.
  const kept = selection.value.size <= MAX_BOXES ? selection.value : []
  const next = [...new Set([...(far.value ? [] : inView.value), ...kept])].flatMap((id) => {
    const position = shown.value.get(id)
    return position ? [{ id, position }] : []
  })
  const same = (box: (typeof next)[number], i: number) => box.id === next[i]?.id && box.position === next[i].position
  return previous.length === next.length && previous.every(same) ? previous : next
})
watch(boxes, (all) => flow.setNodes(all.map(({ id, position }) => ({ id, type: 'box', position: { ...position } }))), {
  immediate: true,
})

const picture = computed(() => ({
  viewport: flow.viewport.value,
  area: camera.area.value,
  positions: shown.value,
  edges: props.edges,
  selection: selection.value,
  activeEdge: activeEdge.value,
  cycle: props.cycle ?? [],
  look: far.value ? props.look : undefined,
}))

function onScreen(point: Point) {
  const { x, y, zoom } = flow.viewport.value
  return { left: `${point.x * zoom + x}px`, top: `${point.y * zoom + y}px` }
}
const unlinkStyle = computed(() => {
  const curve = activeEdge.value && curveOf(shown.value, activeEdge.value)
  return curve && onScreen(pointOn(curve, 0.5))
})
const bandStyle = computed(() => {
  const { zoom } = flow.viewport.value
  const r = band.value
  return r && { ...onScreen(r), width: `${r.width * zoom}px`, height: `${r.height * zoom}px` }
})
const current = computed(() => [...selection.value].at(-1))
const spoken = computed(() => {
  if (current.value === undefined || !props.positions.has(current.value)) return ''
  const { title, detail } = props.look(current.value)
  return `${title}: ${detail}`
})

watch([() => props.edges, current], ([edges, id], [before]) => {
  if (edges !== before || id !== undefined) activeEdge.value = undefined
})
// A run's graph may grow, and its pane may be resized. An editor's view must not move under the pointer.
watch([() => props.positions, flow.dimensions], () => {
  if (!props.editable) camera.refit()
})

const focus = () => surface.value?.focus()

function pick(id: string | undefined, event?: MouseEvent | TouchEvent) {
  // First, so that a field being typed in commits to the job that it belongs to.
  focus()
  const adding = props.editable && event && (event.shiftKey || event.ctrlKey || event.metaKey)
  const next = new Set(adding ? selection.value : [])
  if (id !== undefined && !next.delete(id)) next.add(id)
  selection.value = next
  activeEdge.value = undefined
}

function goTo(id: string | undefined) {
  if (id === undefined) return
  pick(id)
  camera.reveal(id)
}

flow.onInit(() => {
  camera.fitReadably(props.landmark)
  ready.value = true
  emit('ready')
})
flow.onNodeClick(({ node, event }) => pick(node.id, event))
flow.onNodeDoubleClick(({ node }) => emit('open', node.id))
flow.onPaneMouseMove((event) => {
  hovered.value = far.value ? boxUnder(shown.value, camera.pointAt(event)) : undefined
})
flow.onPaneClick((event) => {
  const point = camera.pointAt(event)
  const id = boxUnder(shown.value, point)
  if (id !== undefined && !event.ctrlKey && !event.metaKey) goTo(id)
  else pick(id, event)
  if (id === undefined && props.editable && !far.value) {
    activeEdge.value = edgeNear(shown.value, props.edges, point, 8 / flow.viewport.value.zoom)
  }
})

function follow({ node }: NodeDragEvent) {
  const origin = props.positions.get(node.id)
  if (origin) dragged.value = { x: node.position.x - origin.x, y: node.position.y - origin.y }
}
flow.onNodeDragStart(({ node }) => {
  if (!selection.value.has(node.id)) pick(node.id)
})
flow.onNodeDrag(follow)
flow.onNodeDragStop(() => {
  if (dragged.value) emit('move', dragged.value, false)
  dragged.value = undefined
})

// An edge may be dropped anywhere on a box, not only on its handle.
let anchor: { id: string; outgoing: boolean } | undefined
flow.onConnectStart(({ nodeId, handleType }) => {
  anchor = nodeId === undefined ? undefined : { id: nodeId, outgoing: handleType === 'source' }
})
flow.onConnectEnd((event) => {
  const at = event && ('changedTouches' in event ? event.changedTouches[0] : event)
  const other = at && boxUnder(shown.value, camera.pointAt(at), 16)
  if (!anchor || other === undefined || other === anchor.id) return
  emit('connect', anchor.outgoing ? [anchor.id, other] : [other, anchor.id])
})

function startBand(down: MouseEvent) {
  const onPane = down.target instanceof Element && down.target.matches('.vue-flow__pane')
  if (!props.editable || !down.shiftKey || !onPane) return
  down.stopPropagation()
  down.preventDefault()
  const start = camera.pointAt(down)
  const stretch = (event: MouseEvent) => (band.value = spanning(start, camera.pointAt(event)))
  const finish = () => {
    removeEventListener('mousemove', stretch)
    if (band.value) selection.value = new Set([...selection.value, ...boxesIn(shown.value, band.value)])
    band.value = undefined
  }
  addEventListener('mousemove', stretch)
  addEventListener('mouseup', finish, { once: true })
}

function step(direction: Point, moving: boolean) {
  const from = current.value === undefined ? undefined : shown.value.get(current.value)
  if (!from) goTo(shown.value.keys().next().value)
  else if (moving && props.editable) emit('move', { x: direction.x * 2 * GRID, y: direction.y * 2 * GRID }, true)
  else goTo(boxToward(shown.value, from, direction))
}

function remove() {
  if (activeEdge.value) emit('disconnect', activeEdge.value)
  else emit('remove')
  focus()
}

function onKey(event: KeyboardEvent) {
  const { key } = event
  const arrow = ARROWS[key]
  if (event.altKey) return
  if (event.ctrlKey || event.metaKey) {
    if (key !== 'a' || !props.editable) return
    selection.value = new Set(props.positions.keys())
  } else if (arrow) step(arrow, event.shiftKey)
  else if (key === '+' || key === '=') camera.zoomBy(1.4)
  else if (key === '-') camera.zoomBy(1 / 1.4)
  else if (key === '0') camera.fit()
  else if (key === 'Escape') pick(undefined)
  else if (key === 'Delete' || key === 'Backspace') remove()
  else if (key === 'Enter' && current.value !== undefined) emit('open', current.value)
  else return
  event.preventDefault()
}

defineExpose({ ...camera, goTo, focus })
</script>

<template>
  <div class="graph" :data-boxes="positions.size">
    <div
      ref="surface"
      class="surface"
      :class="{ pointing: hovered !== undefined, tiny: flow.viewport.value.zoom < LEGIBLE_ZOOM }"
      role="application"
      tabindex="0"
      :aria-label="t.graphLabel"
      :title="hovered !== undefined && positions.has(hovered) ? look(hovered).title : undefined"
      @keydown="onKey"
      @mousedown.capture="startBand"
    >
      <GraphCanvas :picture :width="flow.dimensions.value.width" :height="flow.dimensions.value.height" />
      <VueFlow
        :id="flowId"
        :min-zoom="ZOOM.min"
        :max-zoom="ZOOM.max"
        :nodes-draggable="editable"
        :nodes-focusable="false"
        :node-drag-threshold="3"
        :elements-selectable="false"
        :connect-on-click="false"
        :zoom-on-double-click="false"
        :pane-click-distance="3"
        :delete-key-code="null"
        :selection-key-code="null"
        :multi-selection-key-code="null"
        :pan-activation-key-code="null"
        :zoom-activation-key-code="null"
        :snap-grid="[GRID, GRID]"
        :snap-to-grid="dragged !== undefined"
        disable-keyboard-a11y
      >
        <template #node-box="{ id }">
          <GraphBox
            v-if="positions.has(id)"
            :look="look(id)"
            :selected="selection.has(id)"
            :refused="cycle?.includes(id) ?? false"
            :editable
          />
        </template>
      </VueFlow>
    </div>
    <div v-if="bandStyle" class="band" :style="bandStyle" />
    <IconButton
      v-if="unlinkStyle"
      class="unlink"
      :style="unlinkStyle"
      :icon="Unlink"
      :label="t.disconnect"
      @click="remove"
    />
    <div class="top">
      <div v-if="$slots.tools" class="toolbar"><slot name="tools" /></div>
      <GraphFinder v-if="positions.size > 1" :ids="positions" :look @pick="goTo" />
    </div>
    <div class="toolbar zoom">
      <IconButton :icon="ZoomOut" :label="t.zoomOut" keys="-" @click="camera.zoomBy(1 / 1.4)" />
      <small>{{ Math.round(flow.viewport.value.zoom * 100) }}%</small>
      <IconButton :icon="ZoomIn" :label="t.zoomIn" keys="+" @click="camera.zoomBy(1.4)" />
      <IconButton :icon="Maximize" :label="t.fit" keys="0" @click="camera.fit" />
    </div>
    <span class="visually-hidden" aria-live="polite">{{ spoken }}</span>
    <slot />
  </div>
</template>

<style scoped>
.graph {
  position: relative;
  flex: 1;
  min-width: 0;
  min-height: 200px;
  overflow: hidden;
  background: radial-gradient(var(--line) 1px, transparent 1.2px) 0 0 / 20px 20px var(--page);
}
.surface {
  position: absolute;
  inset: 0;
  outline: none;
}
.surface:focus-visible::after {
  content: '';
  position: absolute;
  inset: 0;
  border: 2px solid var(--accent);
  opacity: 0.5;
  pointer-events: none;
}
.pointing :deep(.vue-flow__pane) {
  cursor: pointer;
}
.surface :deep(.vue-flow__connection-path) {
  stroke: var(--accent);
  stroke-width: 2;
}
/* Vue Flow sets each box's level in its style. */
.surface :deep(.vue-flow__node:has(.items)) {
  z-index: 1 !important;
}
.surface.tiny :deep(.box) {
  background: color-mix(in srgb, var(--tone) 75%, var(--page));
}
.surface.tiny :deep(.box[data-state='skipped']) {
  border-width: 8px;
  background: var(--surface);
}
.tiny :deep(.box > span) {
  opacity: 0;
}
.band {
  position: absolute;
  border: 1px solid var(--accent);
  background: color-mix(in srgb, var(--accent) 12%, transparent);
  pointer-events: none;
}
.graph .unlink {
  position: absolute;
  translate: -50% -50%;
  border-color: var(--bad);
  border-radius: 50%;
  background: var(--surface);
  color: var(--bad);
}
.top {
  position: absolute;
  inset: 12px 12px auto;
  display: flex;
  flex-wrap: wrap;
  align-items: start;
  gap: 8px;
  pointer-events: none;
}
.top > * {
  pointer-events: auto;
}
.toolbar {
  display: flex;
  align-items: center;
  gap: 2px;
  padding: 2px;
  border: 1px solid var(--line);
  border-radius: 9px;
  background: var(--surface);
}
.zoom {
  position: absolute;
  bottom: 12px;
  left: 12px;
}
.zoom small {
  width: 3em;
  text-align: center;
}
</style>
