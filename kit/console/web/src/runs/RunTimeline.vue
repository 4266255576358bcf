<script setup lang="ts">
import { ChevronLeft, ChevronRight } from '@lucide/vue'
import { computed, ref } from 'vue'
import type { Run, Span, Task, TaskFilter } from '../api/types'
import { count, t } from '../i18n'
import { useQuery } from '../links'
import IconButton from '../ui/IconButton.vue'
import { duration, elapsed, millisecondsOf } from '../ui/time'
import { describe } from '../ui/toasts'
import VirtualList from '../ui/VirtualList.vue'
import { causeOf } from './cause'
import { plainLines } from './plainText'
import { STATES, TASK_STATES, type Shown } from './states'
import { waitOf } from './summary'
import type { LiveRun } from './useRun'
import { PAGE_SIZE, useTaskList } from './useTaskList'

const SECONDS = [1, 2, 5, 10, 15, 30]
/** Round distances between the marks of the axis, in milliseconds. */
const STEPS = [
  1,
  2,
  5,
  10,
  20,
  50,
  100,
  200,
  500,
  ...SECONDS.map((n) => n * 1000),
  ...SECONDS.map((n) => n * 60_000),
  ...[1, 2, 6, 12, 24].map((n) => n * 3_600_000),
]

const props = defineProps<{ live: LiveRun; run: Run; selected: number | undefined }>()
defineEmits<{ select: [index: number] }>()

const q = ref('')
const order = ref<TaskFilter['order']>('start')
const [type, state] = [useQuery('type'), useQuery('state')]
const { tasks, total, offset, error } = useTaskList(props.live, () => ({
  q: q.value,
  type: type.value,
  order: order.value,
  state: TASK_STATES.find((known) => known === state.value) ?? '',
}))

const length = computed(() => Math.max(1, millisecondsOf(props.run) ?? 0))
const percent = (ms: number) => `${Math.min(100, Math.max(0, (100 * ms) / length.value))}%`
const marks = computed(() => {
  const step = STEPS.find((size) => length.value / size < 7) ?? length.value / 6
  return Array.from({ length: Math.ceil((0.94 * length.value) / step) }, (_, i) => i * step)
})

function placeOf(span: Span) {
  const since = Date.parse(span.start ?? '') - Date.parse(props.run.start)
  return { left: percent(since), width: percent(millisecondsOf(span) ?? 0) }
}

/** A task that was retried has a bar for each attempt, with the pauses between them empty. A job's `wait` has one too. */
function rowOf(task: Task) {
  const { state, span } = props.live.summary(task)
  const barOf = (one: Span, shown: Shown, name?: string) => ({
    ...one,
    tone: STATES[shown].tone,
    title: [name, t.states[shown], elapsed(one, shown)].filter(Boolean).join(' · '),
  })
  const wait = waitOf(task, props.run.status)
  const work = task.tries?.map((one) => barOf(one, one.state, t.attempt(one.number))) ?? [
    barOf({ ...span, start: wait.start ? wait.end : span.start }, state),
  ]
  const bars = [barOf(wait, 'waiting'), ...work].filter(({ start }) => start)
  return { task, state, took: elapsed(span, state), bars }
}
const rows = computed(() => (tasks.value ?? []).map(rowOf))
</script>

<template>
  <div class="screen timeline">
    <div class="row wrap filters">
      <input v-model="q" type="search" class="filter" :placeholder="t.findJob" :aria-label="t.findJob" />
      <select v-model="state" :aria-label="t.status">
        <option value="">{{ t.anyStatus }}</option>
        <option v-for="one in TASK_STATES" :key="one" :value="one">{{ t.states[one] }}</option>
      </select>
      <select v-if="live.groups.value.length > 1" v-model="type" :aria-label="t.type">
        <option value="">{{ t.anyType }}</option>
        <option v-for="group in live.groups.value" :key="group.type">{{ group.type }}</option>
      </select>
      <select v-model="order" :aria-label="t.order">
        <option value="start">{{ t.byStart }}</option>
        <option value="duration">{{ t.byDuration }}</option>
      </select>
      <div v-if="live.huge.value && total > PAGE_SIZE" class="row push">
        <small>{{ count(offset + 1) }}–{{ count(Math.min(total, offset + PAGE_SIZE)) }} / {{ count(total) }}</small>
        <IconButton :icon="ChevronLeft" :label="t.previousPage" :disabled="offset === 0" @click="offset -= PAGE_SIZE" />
        <IconButton
          :icon="ChevronRight"
          :label="t.nextPage"
          :disabled="offset + PAGE_SIZE >= total"
          @click="offset += PAGE_SIZE"
        />
      </div>
      <small v-else class="push">{{ t.taskCount(total) }}</small>
    </div>
    <div class="axis" aria-hidden="true">
      <div class="line">
        <span />
        <span />
        <span class="track">
          <small v-for="mark in marks" :key="mark" :style="{ left: percent(mark) }">
            {{ mark ? duration(mark) : 0 }}
          </small>
        </span>
      </div>
    </div>
    <p v-if="error" class="filters error">{{ describe(error) }}</p>
    <p v-else-if="tasks?.length === 0" class="filters muted">{{ t.noMatches }}</p>
    <VirtualList v-slot="{ item: row }" :key="offset" :items="rows" :row-height="30">
      <button
        class="line"
        :class="`tone-${STATES[row.state].tone}`"
        :aria-pressed="row.task.index === selected"
        :title="row.task.name"
        @click="$emit('select', row.task.index)"
      >
        <span class="row">
          <component :is="STATES[row.state].icon" :class="{ spin: row.state === 'running' }" />
          <span class="clip">{{ row.task.name }}</span>
          <span class="visually-hidden">{{ t.states[row.state] }}</span>
        </span>
        <small class="took">{{ row.took }}</small>
        <span class="track">
          <span
            v-for="(bar, i) in row.bars"
            :key="i"
            class="bar"
            :class="`tone-${bar.tone}`"
            :style="placeOf(bar)"
            :title="bar.title"
          />
          <small v-if="!row.bars.length" class="clip">
            {{
              [t.states[row.state], causeOf(row.task, row.state) || plainLines(row.task.error ?? '')]
                .filter(Boolean)
                .join(' · ')
            }}
          </small>
        </span>
      </button>
    </VirtualList>
  </div>
</template>

<style scoped>
.timeline {
  min-height: 200px;
  background: var(--surface);
}
.filters {
  padding: 10px 20px;
}
select {
  width: auto;
  max-width: 220px;
}
.line {
  position: relative;
  display: grid;
  grid-template-columns: minmax(120px, 26%) 72px 1fr;
  gap: 14px;
  width: 100%;
  height: 100%;
  min-height: 0;
  padding: 0 20px;
  border: 0;
  border-radius: 0;
  outline-offset: -2px;
  font-weight: 400;
  text-align: left;
}
.line[aria-pressed='true'] {
  background: var(--accent-soft);
}
.line svg {
  color: var(--tone);
}
.took {
  text-align: right;
}
.axis {
  flex: none;
  height: 24px;
  overflow: hidden;
  border-bottom: 1px solid var(--line);
  scrollbar-gutter: stable;
}
.axis small {
  position: absolute;
  height: 100%;
  padding-left: 5px;
  border-left: 1px solid var(--line-strong);
  white-space: nowrap;
}
.track {
  position: relative;
  display: flex;
  align-items: center;
  min-width: 0;
  height: 100%;
}
.bar {
  position: absolute;
  min-width: 2px;
  height: 12px;
  border-radius: 3px;
  background: var(--tone);
}
.bar.tone-accent {
  height: 4px;
}
/* The axis has room for fewer labels. */
@media (max-width: 860px) {
  .axis small:nth-child(even) {
    display: none;
  }
}
@media (max-width: 520px) {
  .line {
    grid-template-columns: 30% 64px 1fr;
    gap: 8px;
    padding-inline: 10px;
  }
  .axis small:nth-child(n + 4) {
    display: none;
  }
}
</style>
