<script setup lang="ts">
import { Maximize2, Minimize2, Pencil, RotateCcw, X } from '@lucide/vue'
import { computed } from 'vue'
import { RouterLink } from 'vue-router'
import { api } from '../api/client'
import { info } from '../api/info'
import type { Run, Task } from '../api/types'
import { useResource } from '../api/useResource'
import { t } from '../i18n'
import { flowLink, useQuery } from '../links'
import IconButton from '../ui/IconButton.vue'
import { dateTime, elapsed } from '../ui/time'
import { describe } from '../ui/toasts'
import { causeOf } from './cause'
import { proposeResume } from './launch'
import { plainLines } from './plainText'
import StateBadge from './StateBadge.vue'
import type { LiveRun } from './useRun'

const MAX_PARTS = 100

const props = defineProps<{ live: LiveRun; run: Run; index: number }>()
const opened = defineModel<ReadonlySet<string>>('opened', { required: true })
defineEmits<{ select: [index?: number] }>()

const tab = useQuery('tab')
const known = computed(() => props.live.tasks.get(props.index))
const { data, error } = useResource(
  () => api.task(props.run.id, props.index),
  [() => known.value ?? props.run.revision],
  300,
)
const task = computed(() => known.value ?? data.value?.task)
const summary = computed(() => task.value && props.live.summary(task.value))
const cause = computed(() => task.value && summary.value && causeOf(task.value, summary.value.state))
// Those that failed come first, so that the limit hides none of them.
const parts = computed(() =>
  (task.value ? props.live.partsOf(task.value) : []).sort(
    (a, b) => Number(b.state === 'failed') - Number(a.state === 'failed') || a.index - b.index,
  ),
)

/** A job that only stands for its parts shows the error of the first that failed. */
function failureOf(whole: Task): Task | undefined {
  const failed = whole.joins ? props.live.partsOf(whole).map(failureOf).find(Boolean) : undefined
  return failed ?? (whole.error && whole.state !== 'canceled' ? whole : undefined)
}
const failure = computed(() => {
  const failed = task.value && failureOf(task.value)
  return failed && (failed === task.value ? '' : `${failed.name}: `) + plainLines(failed.error ?? '')
})

/** A Go task is rerun through the job that needs it. The name of a part that is a job begins with its parent's. */
const jobOf = ({ name, parent }: Task) =>
  parent === undefined || name.startsWith(`${parent}/`) || name.startsWith(`${parent}[`) ? name : parent

/** A job's box can be opened only within those round it. */
function toggle(whole: Task) {
  const next = new Set(opened.value)
  if (!next.delete(whole.name)) for (const name of [whole.job, whole.parent, whole.name]) if (name) next.add(name)
  opened.value = next
}
</script>

<template>
  <div v-if="task && summary" class="stack details">
    <div class="row">
      <h2>{{ task.name }}</h2>
      <StateBadge :state="summary.state" />
      <IconButton class="push" :icon="X" :label="t.close" @click="$emit('select')" />
    </div>
    <div v-if="run.flow && task.job" class="row wrap">
      <RouterLink class="button" :to="flowLink(run.flow, task.job, run.id)">
        <Pencil />
        {{ info.can.edit ? t.editJob : t.showJob }}
      </RouterLink>
      <button v-if="run.canRerun && info.can.run" @click="proposeResume(run, jobOf(task))">
        <RotateCcw />
        {{ t.rerun }}
      </button>
      <button v-if="parts.length && !tab" @click="toggle(task)">
        <component :is="opened.has(task.name) ? Minimize2 : Maximize2" />
        {{ opened.has(task.name) ? t.closeBox : t.openBox }}
      </button>
    </div>
    <pre v-if="failure" class="error">{{ failure }}</pre>
    <dl class="facts">
      <template v-if="cause">
        <dt>{{ ['running', 'succeeded', 'failed', 'allowed'].includes(summary.state) ? t.whyItRan : t.reason }}</dt>
        <dd>
          {{ cause }}
          <small v-if="task.cause?.unchecked" class="aside">{{ t.unchecked(task.cause.unchecked) }}</small>
          <small v-if="task.cause && task.note" class="aside">{{ task.note }}</small>
        </dd>
      </template>
      <template v-if="task.outputs">
        <dt>{{ t.outputs }}</dt>
        <dd>
          <code v-for="output in task.outputs" :key="output" class="aside">{{ output }}</code>
        </dd>
      </template>
      <template v-if="summary.span.start">
        <dt>{{ t.started }}</dt>
        <dd>{{ dateTime(summary.span.start) }}</dd>
        <dt>{{ t.duration }}</dt>
        <dd>{{ elapsed(summary.span, summary.state) }}</dd>
      </template>
      <dt>{{ t.type }}</dt>
      <dd>{{ task.type }}</dd>
      <template v-for="one in task.tries" :key="one.number">
        <dt>{{ t.attempt(one.number) }}</dt>
        <dd>
          <StateBadge
            :state="one.state === 'canceled' && summary.state === 'interrupted' ? 'interrupted' : one.state"
          />
          {{ elapsed(one) }}
          <small v-if="one.error && one.state === 'failed'" class="clip aside" :title="plainLines(one.error)">
            {{ plainLines(one.error) }}
          </small>
        </dd>
      </template>
    </dl>
    <ul v-if="parts.length" class="stack tight">
      <li v-for="part in parts.slice(0, MAX_PARTS)" :key="part.index" class="row">
        <button class="link part" @click="$emit('select', part.index)">
          <span class="clip">
            {{ part.name.startsWith(`${task.name}/`) ? part.name.slice(task.name.length + 1) : part.name }}
          </span>
        </button>
        <StateBadge class="push" :state="live.summary(part).state" />
      </li>
      <li v-if="parts.length > MAX_PARTS" class="muted">{{ t.andMore(parts.length - MAX_PARTS) }}</li>
    </ul>
  </div>
  <p v-else-if="error" class="error">{{ describe(error) }}</p>
</template>

<style scoped>
.details {
  gap: 8px;
}
.details > .row > h2 {
  min-width: 0;
  overflow-wrap: anywhere;
}
.button {
  color: inherit;
}
/* The log beside it has the same lines, so a long one must not hide the cause and the outputs. */
pre {
  max-height: 7.5em;
  overflow: auto;
  padding: 6px 10px;
  border: 0;
  background: var(--bad-soft);
  overflow-wrap: anywhere;
  white-space: pre-wrap;
}
.facts {
  font-size: 13px;
}
.part {
  flex: 0 1 auto;
  min-width: 0;
}
.aside {
  display: block;
}
</style>
