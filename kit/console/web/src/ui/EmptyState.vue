<script setup lang="ts">
import type { Component } from 'vue'

defineProps<{ icon: Component; title: string; text?: string }>()
</script>

<template>
  <div class="empty">
    <component :is="icon" />
    <h2>{{ title }}</h2>
    <p v-if="text" class="muted">{{ text }}</p>
    <div class="row"><slot /></div>
  </div>
</template>

<style scoped>
.empty {
  display: grid;
  place-content: center;
  justify-items: center;
  gap: 10px;
  padding: 64px 20px;
  text-align: center;
}
.empty > svg {
  width: 36px;
  height: 36px;
  color: var(--edge);
}
p {
  max-width: 34em;
  overflow-wrap: anywhere;
}
</style>
