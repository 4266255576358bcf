<script setup lang="ts">
// How many tasks are in each state; each leads to those tasks.
import { RouterLink } from 'vue-router'
import type { Counts } from '../api/types'
import { count } from '../i18n'
import StateBadge from './StateBadge.vue'
import { statesIn } from './states'

defineProps<{ counts: Counts; type?: string }>()
</script>

<template>
  <div class="row wrap">
    <RouterLink
      v-for="state in statesIn(counts)"
      :key="state"
      :to="{ query: { tab: 'timeline', state, type } }"
      class="row"
    >
      <StateBadge :state>{{ count(counts[state] ?? 0) }}</StateBadge>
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
