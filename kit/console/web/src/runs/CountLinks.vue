<script setup lang="ts">
// How many tasks are in each state; each leads to those tasks.
import { RouterLink } from 'vue-router'
import { count } from '../i18n'
import StateBadge from './StateBadge.vue'
import { statesIn, type ShownCounts } from './states'

defineProps<{ counts: ShownCounts; type?: string }>()
</script>

<template>
  <div class="row wrap">
    <RouterLink
      v-for="[shown, state] in statesIn(counts)"
      :key="shown"
      :to="{ query: { tab: 'timeline', state, type } }"
      class="row"
    >
      <StateBadge :state="shown">{{ count(counts[shown] ?? 0) }}</StateBadge>
    </RouterLink>
  </div>
</template>

<style scoped>
div {
  gap: 6px;
}
a:hover {
  filter: brightness(0.96);
  text-decoration: none;
}
</style>
