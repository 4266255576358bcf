<script setup lang="ts">
import { CircleAlert, Info } from '@lucide/vue'
import type { Tone } from '../graph/look'

defineProps<{ tone: Tone }>()
</script>

<template>
  <div class="notice" :class="`tone-${tone}`" :role="tone === 'bad' ? 'alert' : 'status'">
    <component :is="tone === 'bad' || tone === 'warn' ? CircleAlert : Info" />
    <div class="words"><slot /></div>
    <slot name="actions" />
  </div>
</template>

<style scoped>
.notice {
  display: flex;
  align-items: center;
  gap: 10px;
  padding: 8px 12px;
  border-radius: 8px;
  background: var(--tone-soft);
}
.notice > svg {
  color: var(--tone);
}
.words {
  flex: 1;
  min-width: 0;
  max-height: 30vh;
  overflow: auto;
  overflow-wrap: anywhere;
  white-space: pre-line;
}
</style>
