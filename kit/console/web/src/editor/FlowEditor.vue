<script setup lang="ts">
import { Copy, Maximize2, Minimize2, MousePointerClick, Network, Redo2, Trash2, Undo2, X } from '@lucide/vue'
import { computed, nextTick, shallowReactive, shallowRef, useTemplateRef, watch } from 'vue'
import { info } from '../api/info'
import type { FlowSummary, Job, Problem } from '../api/types'
import { BOX, centerOf, type Edge, type Point } from '../graph/geometry'
import GraphView from '../graph/GraphView.vue'
import { t } from '../i18n'
import { useQuery } from '../links'
import EmptyState from '../ui/EmptyState.vue'
import IconButton from '../ui/IconButton.vue'
import NoticeBar from '../ui/NoticeBar.vue'
import { MOD, useShortcuts } from '../ui/shortcuts'
import * as edit from './draft'
import FlowForm from './FlowForm.vue'
import JobForm from './JobForm.vue'
import { jobLook } from './jobLook'
import JobPalette from './JobPalette.vue'
import ProblemList from './ProblemList.vue'
import type { Undo } from './undo'

const props = defineProps<{
  otherFlows: readonly FlowSummary[]
  edits: Undo<edit.Draft>
  problems: readonly Problem[]
  nextTimes: readonly string[]
  editable: boolean
}>()

const graph = useTemplateRef('graph')
const panel = useTemplateRef('panel')
const draft = computed(() => props.edits.present.value)
const jobs = computed(() => new Map(draft.value.flow.jobs.map((job) => [job.name, job])))
const edges = computed(() => edit.edgesOf(draft.value.flow))

const picked = shallowRef<ReadonlySet<string>>(new Set())
// An undo may take a picked job away.
const selection = computed<ReadonlySet<string>>({
  get: () =>
    [...picked.value].every((name) => jobs.value.has(name))
      ? picked.value
      : new Set([...picked.value].filter((name) => jobs.value.has(name))),
  set: (names) => (picked.value = names),
})
const job = computed(() => (selection.value.size === 1 ? jobs.value.get([...selection.value].join()) : undefined))
/** Tells one job's form from the next, and outlasts a rename so that the focus stays. */
const formKey = shallowRef(0)
let renaming = false
watch(
  picked,
  () => {
    if (renaming) return
    formKey.value++
    props.edits.endGesture()
  },
  { flush: 'sync' },
)

const faulty = computed(() => new Set(props.problems.map((problem) => problem.job)))
const isBlank = (one?: Job) => one && !one.sh && !one.task && !one.flow && !one.wait?.sh
const shownProblems = computed(() => {
  if (jobs.value.size === 0) return []
  const blank = ({ job: name = '' }: Problem) => isBlank(jobs.value.get(name))
  const relevant = props.problems.filter(
    (problem) => selection.value.size === 0 || selection.value.has(problem.job ?? ''),
  )
  // Every new job starts without a command. The server's words for that are about keys in a file.
  const blanks = new Set(relevant.filter(blank).map((problem) => problem.job))
  return [
    ...relevant.filter((problem) => !blank(problem)),
    ...[...blanks].map((job) => ({ job, message: t.needsCommand })),
  ]
})
/** The fan-outs whose items are shown. */
const opened = shallowReactive(new Set<string>())
const toggle = (name: string) => opened.delete(name) || opened.add(name)
const look = (name: string) => jobLook(jobs.value.get(name) ?? { name }, faulty.value.has(name), opened.has(name))

const cycle = shallowRef<string[]>()
watch([draft, picked], () => (cycle.value = undefined), { flush: 'sync' })

function commit(next: edit.Draft, gesture?: string) {
  if (props.editable) props.edits.commit(next, gesture)
}

/** Commits a change that appends jobs, and selects them. */
function commitAdded(next: edit.Draft) {
  const count = draft.value.flow.jobs.length
  commit(next)
  picked.value = new Set(next.flow.jobs.slice(count).map(({ name }) => name))
}

async function focusForm(selectAll = false) {
  await nextTick()
  const field = panel.value?.querySelector('input')
  field?.focus()
  if (selectAll) field?.select()
}

async function open(name: string) {
  if (jobs.value.get(name)?.for_each) opened.add(name)
  await focusForm()
}

async function add(added: Job, dropped?: PointerEvent) {
  const view = graph.value
  if (!view || (dropped && !document.elementFromPoint(dropped.clientX, dropped.clientY)?.closest('.graph'))) return
  const center = dropped ? view.pointAt(dropped) : centerOf(view.area)
  const corner = { x: center.x - BOX.width / 2, y: center.y - BOX.height / 2 }
  commitAdded(edit.addJob(draft.value, added, dropped ? corner : edit.freeSpot(draft.value, corner)))
  await focusForm(true)
  if (job.value && !dropped) view.reveal(job.value.name)
}

function rename(from: string, to: string) {
  const next = edit.renameJob(draft.value, from, to)
  if (next === draft.value) return
  commit(next, 'name')
  if (opened.delete(from)) opened.add(to)
  renaming = true
  picked.value = new Set([to])
  renaming = false
}

function connect(edge: Edge) {
  const result = edit.connect(draft.value, edge)
  commit(result.draft)
  cycle.value = result.cycle
}

async function arrange() {
  commit(edit.arrange(draft.value))
  await nextTick()
  graph.value?.fit()
}

const disconnect = (edge: Edge) => commit(edit.disconnect(draft.value, edge))
const move = (by: Point, stepwise: boolean) =>
  commit(edit.moveJobs(draft.value, selection.value, by), stepwise ? 'move' : undefined)
const duplicate = () => commitAdded(edit.duplicateJobs(draft.value, selection.value))

function remove() {
  commit(edit.removeJobs(draft.value, selection.value))
  graph.value?.focus()
}

const whileEditable = (action: () => unknown) => () => props.editable && action()
useShortcuts({
  'mod+z': whileEditable(props.edits.undo),
  'mod+shift+z': whileEditable(props.edits.redo),
  'mod+y': whileEditable(props.edits.redo),
  'mod+d': whileEditable(duplicate),
  l: whileEditable(arrange),
  n: whileEditable(() =>
    info.shell ? add({ name: t.newJob }) : document.querySelector<HTMLElement>('.palette button')?.focus(),
  ),
})

const jobInAddress = useQuery('job')
const linkedJob = () => jobs.value.get(jobInAddress.value)?.name
const landmark = () => linkedJob() ?? draft.value.flow.jobs[0]?.name

function leaveForm(event: KeyboardEvent) {
  if (!event.defaultPrevented && !event.isComposing) graph.value?.focus()
}
</script>

<template>
  <div class="split">
    <JobPalette v-if="editable" :flows="otherFlows" @add="add" />
    <GraphView
      ref="graph"
      v-model:selection="selection"
      :positions="draft.positions"
      :edges
      :look
      :landmark
      :editable
      :cycle="cycle ?? problems.find((problem) => problem.cycle)?.cycle"
      @connect="connect"
      @disconnect="disconnect"
      @move="move"
      @remove="remove"
      @open="open"
      @ready="graph?.goTo(linkedJob())"
    >
      <template v-if="editable" #tools>
        <IconButton
          :icon="Undo2"
          :label="t.undo"
          :keys="`${MOD}+Z`"
          :disabled="!edits.canUndo.value"
          @click="edits.undo"
        />
        <IconButton
          :icon="Redo2"
          :label="t.redo"
          :keys="`${MOD}+Shift+Z`"
          :disabled="!edits.canRedo.value"
          @click="edits.redo"
        />
        <button class="quiet" :title="`${t.arrange} (L)`" :disabled="!jobs.size" @click="arrange">
          <Network class="sideways" />
          {{ t.arrange }}
        </button>
      </template>
      <EmptyState
        v-if="!jobs.size && editable"
        class="welcome"
        :icon="MousePointerClick"
        :title="t.emptyFlow"
        :text="t.emptyFlowHint"
      />
      <NoticeBar v-if="cycle" tone="bad" class="floating">
        <strong>{{ t.cycleRefused }}</strong>
        <br />
        {{ cycle.join(' → ') }}
        <template #actions><IconButton :icon="X" :label="t.close" @click="cycle = undefined" /></template>
      </NoticeBar>
      <small v-else-if="editable && jobs.size > 1 && !edges.length" class="floating">{{ t.connectHint }}</small>
    </GraphView>
    <aside ref="panel" class="panel" :aria-label="t.details" @keydown.esc="leaveForm" @focusout="edits.endGesture">
      <div :key="formKey" class="form stack">
        <div class="row heading">
          <h2>{{ job ? t.job : selection.size ? t.selected(selection.size) : t.flowSettings }}</h2>
          <template v-if="selection.size">
            <span class="push" />
            <IconButton
              v-if="job?.for_each"
              :icon="opened.has(job.name) ? Minimize2 : Maximize2"
              :label="opened.has(job.name) ? t.closeBox : t.openBox"
              @click="toggle(job.name)"
            />
            <IconButton v-if="editable" :icon="Copy" :label="t.duplicate" :keys="`${MOD}+D`" @click="duplicate" />
            <IconButton v-if="editable" :icon="Trash2" :label="t.remove" keys="Delete" @click="remove" />
            <IconButton :icon="X" :label="t.toFlowSettings" @click="picked = new Set()" />
          </template>
        </div>
        <fieldset class="stack" :disabled="!editable">
          <JobForm
            v-if="job"
            :job
            :draft
            :flows="otherFlows"
            @edit="commit(edit.editJob(draft, job.name, $event), Object.keys($event).join())"
            @rename="rename(job.name, $event)"
            @connect="connect"
            @disconnect="disconnect"
            @show="graph?.goTo"
          />
          <p v-else-if="selection.size" class="muted">{{ t.selectedHint }}</p>
          <FlowForm
            v-else
            :flow="draft.flow"
            :next-times
            @edit="commit(edit.editFlow(draft, $event), Object.keys($event).join())"
          />
        </fieldset>
      </div>
      <ProblemList
        :problems="shownProblems"
        :place-of="(problem) => (!job && jobs.has(problem.job ?? '') ? problem.job : undefined)"
        @show="graph?.goTo($event.job)"
      />
    </aside>
  </div>
</template>

<style scoped>
.heading {
  min-height: 32px;
  gap: 2px;
  margin-block: -6px;
}
.sideways {
  rotate: -90deg;
}
.welcome {
  position: absolute;
  inset: 0;
  pointer-events: none;
}
.floating {
  position: absolute;
  bottom: 64px;
  left: 50%;
  width: max-content;
  max-width: 90%;
  translate: -50%;
}
.floating.notice {
  box-shadow: var(--shadow);
}
small.floating {
  pointer-events: none;
}
/* Problems go at the foot, so that one that comes or goes never moves the field being typed in. */
.panel {
  display: flex;
  flex-direction: column;
  padding: 0;
}
.form {
  flex: 1;
  grid-auto-rows: max-content;
  padding: 16px;
  overflow: auto;
}
.form :deep(.command) {
  min-height: 72px;
}
.form :deep(.fields) {
  align-items: start;
}
/* What cannot be edited reads as a list of facts, not as a form. */
fieldset:disabled :deep(:is(.empty, .edits, .hint, .fields:not(:has(> :not(.empty))))) {
  display: none;
}
fieldset:disabled :deep(:is(input:not([type='checkbox']), textarea, select)) {
  min-height: 0;
  padding: 0;
  border: 0;
  border-radius: 0;
  background: none;
  color: inherit;
  opacity: 1;
  appearance: none;
  resize: none;
}
fieldset:disabled :deep(button.link) {
  padding-right: 8px;
  color: inherit;
  opacity: 1;
}
</style>
