<script setup lang="ts">
import { RouterLink } from 'vue-router'
import { STATES } from '../runs/states'
import type { Square } from './columns'

defineProps<{ square: Square | undefined; solid?: boolean }>()
</script>

<template>
  <component
    :is="square.link ? RouterLink : 'span'"
    v-if="square"
    :to="square.link"
    :role="square.link ? undefined : 'img'"
    draggable="false"
    class="square"
    :class="[`tone-${STATES[square.state].tone}`, { solid }]"
    :data-state="square.state"
    :title="square.label"
    :aria-label="square.label"
  >
    <component :is="STATES[square.state].icon" :class="{ spin: square.state === 'running' }" />
  </component>
  <span v-else class="square blank" />
</template>

<style scoped>
.square {
  display: grid;
  place-items: center;
  width: 28px;
  height: 26px;
  margin: auto;
  border-radius: 6px;
  background: var(--tone-soft);
  color: var(--tone);
}
a:hover {
  outline: 2px solid var(--tone);
}
.tone-bad,
.solid.tone-good,
.solid.tone-warn {
  background: var(--tone);
  color: var(--surface);
}
.blank {
  background: radial-gradient(var(--line-strong) 1.5px, transparent 2px);
}
</style>
