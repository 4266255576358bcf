<script setup lang="ts">
defineProps<{ label: string; hint?: string; error?: string }>()
</script>

<template>
  <label class="field" :class="{ invalid: error }">
    <span class="caption">{{ label }}</span>
    <slot />
    <small v-if="error" class="error" role="alert">{{ error }}</small>
    <small v-else-if="hint">{{ hint }}</small>
  </label>
</template>
