<script setup lang="ts">
defineProps<{ label: string; hint?: string; error?: string; bare?: boolean }>()
</script>

<template>
  <label class="field" :class="{ invalid: error }">
    <span v-if="!bare" class="caption">{{ label }}</span>
    <slot />
    <small v-if="error" class="error" role="alert">{{ error }}</small>
    <small v-else-if="hint" class="hint">{{ hint }}</small>
  </label>
</template>
