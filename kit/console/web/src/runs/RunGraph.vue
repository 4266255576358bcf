<script setup lang="ts">
import { computed, shallowRef, watch } from 'vue'
import type { Counts, State } from '../api/types'
import GraphView from '../graph/GraphView.vue'
import type { Look } from '../graph/look'
import { count, t } from '../i18n'
import { shapeOfGroups, shapeOfTasks } from './shape'
import { doneOf, overallState, sharesOf, STATES, taskDuration } from './states'
import type { LiveRun } from './useRun'

const props = defineProps<{ live: LiveRun; task: number | undefined; type: string }>()
const emit = defineEmits<{ select: [choice: { task?: string; type?: string }]; open: [] }>()
const wantsGroups = defineModel<boolean>('grouped', { required: true })

const grouped = computed(() => wantsGroups.value || props.live.huge.value)
const groups = computed(() => new Map(props.live.groups.value.map((group) => [group.type, group])))

const shape = shallowRef(shapeOfGroups([]))
watch(
  () =>
    grouped.value
      ? JSON.stringify(props.live.groups.value.map((group) => [group.type, group.requires]))
      : props.live.shape.value,
  () =>
    (shape.value = grouped.value ? shapeOfGroups(props.live.groups.value) : shapeOfTasks(props.live.tasks.values())),
  { immediate: true },
)

const selected = computed(() => (grouped.value ? props.type || undefined : shape.value.boxOf.get(props.task ?? -1)))
const selection = computed<ReadonlySet<string>>({
  get: () => new Set(selected.value === undefined ? [] : [selected.value]),
  set: ([id]) => emit('select', grouped.value ? { type: id } : { task: id }),
})

const lookOf = (title: string, state: State, detail: string): Look => ({ title, state, detail, ...STATES[state] })

function lookOfMany(title: string, counts: Counts, total: number): Look {
  const detail = counts.failed ? t.failedOf(counts.failed, total) : `${count(doneOf(counts))} / ${count(total)}`
  return {
    ...lookOf(title, overallState(counts), detail),
    shares: sharesOf(counts),
  }
}

function look(id: string): Look {
  const group = grouped.value ? groups.value.get(id) : undefined
  if (group) return lookOfMany(id, group.counts, group.tasks)
  const [own, ...parts] = (shape.value.members.get(id) ?? []).flatMap((index) => props.live.tasks.get(index) ?? [])
  if (!own) return lookOf(id, 'pending', '')
  if (parts.length > 0) {
    const counts: Counts = {}
    for (const { state } of parts) counts[state] = (counts[state] ?? 0) + 1
    return lookOfMany(own.name, counts, parts.length)
  }
  const retrying = own.attempts > 1 || (own.state === 'pending' && own.error)
  const detail = [t.states[own.state], retrying ? t.attempt(own.attempts) : taskDuration(own)]
  return lookOf(own.name, own.state, detail.filter(Boolean).join(' · '))
}
</script>

<template>
  <GraphView
    :key="String(grouped)"
    v-model:selection="selection"
    :positions="shape.positions"
    :edges="shape.edges"
    :look
    @open="emit('open')"
  >
    <template v-if="live.huge.value" #tools>
      <small class="note">{{ t.groupedBecause(live.run.value?.tasks ?? 0) }}</small>
    </template>
    <template v-else-if="live.tasks.size > 20 && groups.size > 1" #tools>
      <label class="row note">
        <input v-model="wantsGroups" type="checkbox" />
        {{ t.groupByType }}
      </label>
    </template>
  </GraphView>
</template>

<style scoped>
.note {
  padding: 3px 8px;
}
</style>
