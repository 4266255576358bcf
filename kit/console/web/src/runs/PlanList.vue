<script setup lang="ts">
import { Play } from '@lucide/vue'
import { computed } from 'vue'
import type { Plan, State, Task } from '../api/types'
import { count, t } from '../i18n'
import { causeOf } from './cause'
import { STATES } from './states'

const MAX_JOBS = 200
/** What would go wrong comes first, and what would be left alone last. */
const ORDER = ['failed', 'blocked', 'pending', 'skipped'] as const
const lookOf = (state: State) => (state === 'pending' ? { tone: 'accent', icon: Play } : STATES[state])

const props = defineProps<{ plan: Plan | undefined }>()
const sections = computed(() =>
  ORDER.flatMap((state) => {
    const all = props.plan?.tasks.filter((task) => task.state === state) ?? []
    const tasks = all.filter((task) => !task.joins || state === 'failed' || task.cause?.kind === 'items-unknown')
    const total = (props.plan?.counts[state] ?? 0) - all.length + tasks.length
    return total > 0 ? [{ state, total, tasks: tasks.slice(0, MAX_JOBS) }] : []
  }),
)
const whyOf = (task: Task) =>
  task.error ??
  [causeOf(task, task.state), task.undecided && task.state === 'pending' && t.maySkip].filter(Boolean).join(' ')
</script>

<template>
  <div class="plan stack" :aria-busy="!plan" tabindex="-1">
    <p v-if="!plan" class="muted">{{ t.planning }}</p>
    <p v-else-if="sections.every(({ state }) => state === 'skipped')">{{ t.nothingToRun }}</p>
    <section v-for="{ state, total, tasks } in sections" :key="state" class="stack tight" :data-plan="state">
      <h3 class="row" :class="`tone-${lookOf(state).tone}`">
        <component :is="lookOf(state).icon" />
        {{ t.planned[state] }}
        <span class="muted">{{ count(total) }}</span>
      </h3>
      <dl>
        <div v-for="task in tasks" :key="task.index">
          <dt>{{ task.name }}</dt>
          <dd class="muted">{{ whyOf(task) }}</dd>
        </div>
      </dl>
      <small v-if="total > tasks.length">{{ t.andMore(total - tasks.length) }}</small>
    </section>
  </div>
</template>

<style scoped>
/* Its height is fixed, so that the buttons do not move when the plan comes. */
.plan {
  height: min(300px, 40vh);
  padding: 12px;
  overflow: auto;
  border: 1px solid var(--line);
  border-radius: 8px;
  font-size: 13px;
}
h3 {
  margin: 0;
  color: var(--tone);
  font-size: inherit;
}
dl > div {
  display: grid;
  grid-template-columns: minmax(0, 1fr) minmax(0, 2fr);
  gap: 12px;
  padding: 2px 0 2px 24px;
  overflow-wrap: anywhere;
}
@media (max-width: 520px) {
  dl > div {
    display: block;
  }
}
</style>
