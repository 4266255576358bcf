<script setup lang="ts">
import { computed, ref } from 'vue'
import { RouterLink } from 'vue-router'
import { taskTypeNamed } from '../api/info'
import type { Field, FlowSummary, Job } from '../api/types'
import type { Edge } from '../graph/geometry'
import { t } from '../i18n'
import { flowLink } from '../links'
import FormField from '../ui/FormField.vue'
import { edgesOf, nameTaken, START, type Draft } from './draft'
import { fieldsOf, linesOf } from './fields'
import NeighborsField from './NeighborsField.vue'
import ParamsField from './ParamsField.vue'
import TaskField from './TaskField.vue'

const props = defineProps<{ job: Job; draft: Draft; flows: readonly FlowSummary[] }>()
const emit = defineEmits<{
  edit: [change: Partial<Job>, name: string]
  rename: [from: string, to: string]
  connect: [edge: Edge]
  disconnect: [edge: Edge]
  show: [name: string]
}>()

// The job is named because a field may lose the focus, and so commit, just after another job is selected.
const edit = (change: Partial<Job>) => emit('edit', change, props.job.name)
const field = fieldsOf(() => props.job, edit)
const [sh, flow, description, timeout, backoff] = [
  field('sh'),
  field('flow'),
  field('description'),
  field('timeout'),
  field('backoff'),
]
const retries = field('retries')
const params = field('params')
const outputs = computed({
  get: () => props.job.outputs?.join('\n') ?? '',
  set: (text) => edit({ outputs: linesOf(text) }),
})

const nameError = ref('')
const name = computed({
  get: () => props.job.name,
  set(typed) {
    const refused = typed !== props.job.name && nameTaken(props.draft, typed)
    nameError.value = typed === '' ? t.nameEmpty : refused ? t.nameTaken(typed) : ''
    emit('rename', props.job.name, typed)
  },
})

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
  <FormField :label="t.name" :error="nameError">
    <input v-model.lazy.trim="name" name="name" autocomplete="off" spellcheck="false" />
  </FormField>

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
      <select v-model="flow" name="flow">
        <option v-for="file in new Set([job.flow, ...flows.map((f) => f.file)])" :key="file">{{ file }}</option>
      </select>
    </FormField>
    <RouterLink v-if="flows.some((f) => f.file === job.flow)" :to="flowLink(job.flow)">
      {{ t.openNamed(job.flow) }}
    </RouterLink>
  </template>
  <FormField v-else :label="t.command" :hint="t.shellHelp">
    <textarea v-model="sh" name="sh" class="mono command" placeholder="./import.sh" spellcheck="false" />
  </FormField>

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

  <div v-if="!job.flow" class="row">
    <FormField :label="t.retries">
      <input v-model="retries" name="retries" type="number" min="0" placeholder="0" />
    </FormField>
    <FormField v-if="job.retries || job.backoff" :label="t.backoff">
      <input v-model.lazy.trim="backoff" name="backoff" placeholder="1s" />
    </FormField>
    <FormField :label="t.timeout">
      <input v-model.lazy.trim="timeout" name="timeout" :placeholder="t.example('10m')" />
    </FormField>
  </div>
  <FormField v-if="!job.task && !job.flow" :label="t.outputs" :hint="t.outputsHint">
    <textarea v-model.lazy="outputs" name="outputs" class="mono" spellcheck="false" />
  </FormField>
  <ParamsField v-model="params" />
  <FormField :label="t.description"><textarea v-model="description" name="description" /></FormField>
</template>

<style scoped>
.command {
  min-height: 72px;
}
</style>
