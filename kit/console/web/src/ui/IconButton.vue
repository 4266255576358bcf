<script setup lang="ts">
import type { Component } from 'vue'

defineProps<{ icon: Component; label: string; keys?: string }>()
</script>

<template>
  <button type="button" class="quiet square" :aria-label="label" :title="keys ? `${label} (${keys})` : label">
    <component :is="icon" />
  </button>
</template>
