<script setup lang="ts">
import { Minimize2 } from '@lucide/vue'
import { computed, shallowRef, watch } from 'vue'
import type { Run } from '../api/types'
import GraphView from '../graph/GraphView.vue'
import type { Look } from '../graph/look'
import { count, t } from '../i18n'
import { elapsed } from '../ui/time'
import { shapeOfGroups, shapeOfTasks } from './shape'
import { countsOf, doneOf, overallState, sharesOf, STATES, type Shown, type ShownCounts } from './states'
import type { LiveRun } from './useRun'

const props = defineProps<{ live: LiveRun; run: Run; task: number | undefined; type: string }>()
const emit = defineEmits<{ select: [choice: { task?: string; type?: string }]; open: [] }>()
const wantsGroups = defineModel<boolean>('grouped', { required: true })
/** The names of the jobs whose parts have boxes of their own. */
const opened = defineModel<ReadonlySet<string>>('opened', { required: true })

const grouped = computed(() => wantsGroups.value || props.live.huge.value)
const groups = computed(() => new Map(props.live.groups.value.map((group) => [group.type, group])))
const canGroup = computed(() => props.live.tasks.size > 20 && groups.value.size > 1)

const shape = shallowRef(shapeOfGroups([]))
watch(
  [
    () =>
      grouped.value
        ? JSON.stringify(props.live.groups.value.map((group) => [group.type, group.requires]))
        : props.live.shape.value,
    opened,
  ],
  () => {
    const { groups, tasks } = props.live
    shape.value = grouped.value ? shapeOfGroups(groups.value) : shapeOfTasks(tasks.values(), opened.value)
  },
  { immediate: true },
)

const selected = computed(() => (grouped.value ? props.type || undefined : shape.value.boxOf.get(props.task ?? -1)))
const selection = computed<ReadonlySet<string>>({
  get: () => new Set(selected.value === undefined ? [] : [selected.value]),
  set: ([id]) => emit('select', grouped.value ? { type: id } : { task: id }),
})

const taskOf = (id: string) => (grouped.value ? undefined : props.live.tasks.get(Number(id)))
const lookOf = (title: string, state: Shown, detail: string): Look => ({ title, state, detail, ...STATES[state] })

function lookOfMany(title: string, state: Shown, counts: ShownCounts, total: number): Look {
  const failed = (counts.failed ?? 0) + (counts.allowed ?? 0)
  const progress = `${t.states[state]} · ${count(doneOf(counts))} / ${count(total)}`
  const detail = failed ? t.failedOf(failed, total) : progress
  return { ...lookOf(title, state, detail), shares: sharesOf(counts), stacked: true }
}

function look(id: string): Look {
  const group = grouped.value ? groups.value.get(id) : undefined
  if (group) {
    const counts = countsOf(props.run, group.counts)
    return lookOfMany(id, overallState(counts), counts, group.tasks)
  }
  const task = taskOf(id)
  if (!task) return lookOf(id, 'pending', '')
  const { state, span, counts, parts } = props.live.summary(task)
  if (task.type === 'flow' && task.state === 'failed' && !task.joins)
    return lookOf(task.name, state, t.hookFailed('on_success'))
  if (task.cause?.kind === 'excluded') return lookOf(task.name, state, t.excluded(task.cause.subject ?? '', task.name))
  if (parts > 1 || (parts > 0 && task.joins)) return lookOfMany(task.name, state, counts, parts)
  const detail = task.tries ? t.attempt(task.attempts) : elapsed(span, state)
  return lookOf(task.name, state, [t.states[state], detail].filter(Boolean).join(' · '))
}

/** Where a graph that is too large to read at once is first looked at. */
function mostUrgent() {
  const ids = [...shape.value.positions.keys()]
  const first = (state: Shown) => ids.find((id) => look(id).state === state)
  return selected.value ?? first('failed') ?? first('running') ?? first('interrupted')
}

function open(id: string) {
  const task = taskOf(id)
  if (task && props.live.partsOf(task).length > 0) opened.value = new Set([...opened.value, task.name])
  emit('open')
}
</script>

<template>
  <GraphView
    :key="[grouped, ...opened].join()"
    v-model:selection="selection"
    :positions="shape.positions"
    :edges="shape.edges"
    :look
    :landmark="mostUrgent"
    @open="open"
  >
    <template v-if="live.huge.value" #tools>
      <small class="note">{{ t.groupedBecause(run.tasks) }}</small>
    </template>
    <template v-else-if="canGroup || opened.size" #tools>
      <label v-if="canGroup" class="row note">
        <input v-model="wantsGroups" type="checkbox" />
        {{ t.groupByType }}
      </label>
      <button v-if="opened.size && !grouped" class="quiet" @click="opened = new Set()">
        <Minimize2 />
        {{ t.closeParts }}
      </button>
    </template>
  </GraphView>
</template>

<style scoped>
.note {
  padding: 3px 8px;
}
</style>
