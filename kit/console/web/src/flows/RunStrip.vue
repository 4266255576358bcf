<script setup lang="ts">
// A flow's latest runs, oldest first.
import { RouterLink } from 'vue-router'
import type { Run } from '../api/types'
import { t } from '../i18n'
import { runLink } from '../links'
import { numberOf } from '../runs/number'
import { STATES } from '../runs/states'
import { whenOf } from './zones'

defineProps<{ runs: readonly Run[] }>()
const labelOf = (run: Run) => `${numberOf(run)} ${t.states[run.status]}, ${whenOf(run)}`.trim()
</script>

<template>
  <span class="strip">
    <RouterLink
      v-for="run in runs.toReversed()"
      :key="run.id"
      :to="runLink(run.id)"
      :class="[`tone-${STATES[run.status].tone}`, run.status]"
      :title="labelOf(run)"
      :aria-label="labelOf(run)"
      tabindex="-1"
      @click.stop
    />
  </span>
</template>

<style scoped>
.strip {
  display: flex;
  align-items: end;
  gap: 3px;
}
a {
  width: 9px;
  height: 22px;
  border: 1.5px solid var(--tone);
  border-radius: 3px;
  background: var(--tone);
}
a:hover {
  opacity: 0.7;
}
/* Shape tells them apart too, not only colour. */
.succeeded {
  height: 16px;
}
.missed {
  background: none;
}
</style>
