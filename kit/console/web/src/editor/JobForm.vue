<script setup lang="ts">
import { computed } from 'vue'
import { RouterLink } from 'vue-router'
import { info, taskTypeNamed } from '../api/info'
import type { Field, FlowSummary, Job } from '../api/types'
import type { Edge } from '../graph/geometry'
import { t } from '../i18n'
import { flowLink } from '../links'
import FormField from '../ui/FormField.vue'
import ChoiceField from './ChoiceField.vue'
import { edgesOf, nameTaken, START, type Draft } from './draft'
import { AMOUNT, COUNT, fieldsOf, FLAG, ITEMS, LINES, TEXT, WORD } from './fields'
import FormSection from './FormSection.vue'
import { kindOf, type JobKind } from './jobLook'
import NeighborsField from './NeighborsField.vue'
import PairsField from './PairsField.vue'
import TaskField from './TaskField.vue'
import TextField from './TextField.vue'
import WaitFields from './WaitFields.vue'

const props = defineProps<{ job: Job; draft: Draft; flows: readonly FlowSummary[] }>()
const emit = defineEmits<{
  edit: [change: Partial<Job>]
  rename: [to: string]
  connect: [edge: Edge]
  disconnect: [edge: Edge]
  show: [name: string]
}>()

const edit = (change: Partial<Job>) => emit('edit', change)
const field = fieldsOf(() => props.job, edit)

// A job that waits and then runs a command keeps the field for it while that is empty.
const startedAs = kindOf(props.job)
const kind = computed(() => (props.job.sh || props.job.task || props.job.flow ? kindOf(props.job) : startedAs))
/** A key that a job of this kind cannot have is still shown while it has a value, so that it can be emptied. */
const takes = (key: keyof Job, ...kinds: JobKind[]) => kinds.includes(kind.value) || props.job[key] !== undefined

const tidyName = (typed: string) => typed.trim().normalize('NFC')
function checkName(typed: string) {
  const name = tidyName(typed)
  if (name === '') return t.nameEmpty
  return name !== props.job.name && nameTaken(props.draft, name) ? t.nameTaken(name) : undefined
}

const taskType = computed(() => (props.job.task ? taskTypeNamed(props.job.task) : undefined))
const fold = (key: string) => key.toLowerCase().replace(/[-_]/g, '')
/** The type's fields under the keys that the file uses, then keys that the type lacks, so that they can be emptied. */
const taskFields = computed(() => {
  const keys = Object.keys(props.job.with ?? {})
  const known = (taskType.value?.fields ?? []).map((f) => ({
    ...f,
    name: keys.find((key) => fold(key) === fold(f.name)) ?? f.name,
  }))
  const stray = keys.filter((key) => !known.some((f) => f.name === key))
  return [...known, ...stray.map((key): Field => ({ name: key, kind: 'string' }))]
})

function setWith(key: string, value: unknown) {
  const entries = Object.entries({ ...props.job.with, [key]: value }).filter(([, v]) => v !== undefined)
  edit({ with: entries.length > 0 ? Object.fromEntries(entries) : undefined })
}

const edges = computed(() => edgesOf(props.draft.flow))
const before = computed(() =>
  edges.value.flatMap(([from, to]) => (to === props.job.name && from !== START ? [from] : [])),
)
const after = computed(() => edges.value.flatMap(([from, to]) => (from === props.job.name ? [to] : [])))

function others(linked: readonly string[]) {
  const skipped = new Set([props.job.name, ...linked])
  return [...props.draft.positions.keys()].filter((other) => !skipped.has(other))
}
</script>

<template>
  <TextField
    name="name"
    :label="t.name"
    :model-value="job.name"
    :check="checkName"
    @update:model-value="emit('rename', tidyName($event))"
  />

  <template v-if="job.task">
    <p>
      <code>{{ job.task }}</code>
      <br />
      <small>{{ taskType?.help }}</small>
    </p>
    <TaskField
      v-for="f in taskFields"
      :key="f.name"
      :field="f"
      :model-value="job.with?.[f.name]"
      @update:model-value="setWith(f.name, $event)"
    />
  </template>
  <template v-else-if="job.flow">
    <FormField :label="t.flow" :hint="t.includeHint">
      <select :value="job.flow" name="flow" @change="edit({ flow: ($event.target as HTMLSelectElement).value })">
        <option v-for="file in new Set([job.flow, ...flows.map((f) => f.file)])" :key="file">{{ file }}</option>
      </select>
    </FormField>
    <RouterLink v-if="flows.some((f) => f.file === job.flow)" :to="flowLink(job.flow)">
      {{ t.openNamed(job.flow) }}
    </RouterLink>
  </template>
  <TextField
    v-else-if="kind === 'sh'"
    v-bind="field('sh', TEXT)"
    multiline
    class="mono command"
    placeholder="./import.sh"
    :label="t.command"
    :hint="t.shellHelp"
  />
  <WaitFields v-else only :model-value="job.wait" @update:model-value="edit({ wait: $event })" />

  <NeighborsField
    :label="t.runsAfter"
    :adding="t.addBefore"
    :names="before"
    :candidates="() => others(before)"
    @add="emit('connect', [$event, job.name])"
    @remove="emit('disconnect', [$event, job.name])"
    @show="emit('show', $event)"
  />
  <NeighborsField
    :label="t.runsBefore"
    :adding="t.addAfter"
    :names="after"
    :candidates="() => others(after)"
    @add="emit('connect', [job.name, $event])"
    @remove="emit('disconnect', [job.name, $event])"
    @show="emit('show', $event)"
  />

  <div v-if="takes('retries', 'sh', 'task', 'flow') || job.timeout || job.backoff" class="row fields">
    <TextField v-bind="field('retries', COUNT)" inputmode="numeric" placeholder="0" :label="t.retries" />
    <TextField v-bind="field('backoff', WORD)" placeholder="1s" :label="t.backoff" />
    <TextField v-bind="field('timeout', WORD)" :placeholder="t.example('10m')" :label="t.timeout" />
  </div>
  <TextField
    v-if="takes('outputs', 'sh')"
    v-bind="field('outputs', LINES)"
    multiline
    class="mono"
    :label="t.outputs"
    :hint="t.outputsHint"
  />
  <PairsField
    :model-value="job.params"
    stem="PARAM_"
    fresh=""
    multiline
    :codec="TEXT"
    :label="t.params"
    :hint="t.paramsHint"
    @update:model-value="edit({ params: $event })"
  />
  <TextField v-bind="field('description', TEXT)" multiline spellcheck="true" :label="t.description" />

  <FormSection :title="t.sections.forEach" :values="[job.for_each]">
    <PairsField
      :model-value="job.for_each"
      stem="ITEM_"
      :fresh="[]"
      multiline
      :codec="ITEMS"
      :label="t.forEach"
      :hint="t.forEachHint"
      @update:model-value="edit({ for_each: $event })"
    />
  </FormSection>
  <FormSection
    v-if="info.shell || job.if || job.wait"
    :title="t.sections.conditions"
    :values="[job.if, kind === 'wait' ? undefined : job.wait]"
  >
    <TextField v-bind="field('if', TEXT)" multiline class="mono" :label="t.onlyIf" :hint="t.onlyIfHint" />
    <WaitFields
      v-if="kind !== 'wait' && takes('wait', 'sh', 'task')"
      :model-value="job.wait"
      @update:model-value="edit({ wait: $event })"
    />
  </FormSection>
  <FormSection v-if="kind !== 'wait'" :title="t.sections.outputs" :values="[job.inputs, job.on_change, job.reuse]">
    <TextField
      v-if="takes('inputs', 'sh')"
      v-bind="field('inputs', LINES)"
      multiline
      class="mono"
      :label="t.inputs"
      :hint="t.inputsHint"
    />
    <ChoiceField v-bind="field('on_change', WORD)" :label="t.onChange" :unset="t.asTheFlow" :choices="t.onChanges" />
    <ChoiceField
      v-if="takes('reuse', 'sh', 'flow')"
      v-bind="field('reuse', FLAG)"
      :label="t.reuse"
      :unset="t.byDefault(t.reuses.false)"
      :choices="t.reuses"
    />
  </FormSection>
  <FormSection
    :title="t.sections.more"
    :values="[job.capture, job.dir, job.allow_failure, job.resources, job.shell, job.concurrency]"
  >
    <TextField
      v-if="takes('capture', 'sh')"
      v-bind="field('capture', WORD)"
      class="mono"
      :placeholder="t.example('TABLES')"
      :label="t.capture"
      :hint="t.captureHint"
    />
    <TextField
      v-if="takes('dir', 'sh', 'wait')"
      v-bind="field('dir', WORD)"
      class="mono"
      :label="t.directory"
      :hint="t.directoryHint"
    />
    <ChoiceField
      v-if="takes('allow_failure', 'sh', 'task', 'wait')"
      v-bind="field('allow_failure', FLAG)"
      :label="t.allowFailure"
      :unset="t.byDefault(t.allowFailures.false)"
      :choices="t.allowFailures"
    />
    <PairsField
      v-if="takes('resources', 'sh', 'task', 'flow')"
      :model-value="job.resources"
      stem="resource"
      :fresh="1"
      any-name
      :codec="AMOUNT"
      :label="t.resources"
      :hint="t.jobResourcesHint"
      @update:model-value="edit({ resources: $event })"
    />
    <TextField
      v-if="takes('shell', 'sh', 'flow')"
      v-bind="field('shell', WORD)"
      class="mono"
      :placeholder="t.example('/bin/sh -c')"
      :label="t.shell"
    />
    <TextField
      v-if="takes('concurrency', 'task')"
      v-bind="field('concurrency', COUNT)"
      inputmode="numeric"
      placeholder="1"
      :label="t.taskConcurrency"
    />
  </FormSection>
</template>
