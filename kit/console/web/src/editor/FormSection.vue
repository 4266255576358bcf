<script setup lang="ts">
// Fields that few flows need. They start open if any has a value, and do not close under the hand that empties them.
import { ref, watch } from 'vue'

const props = defineProps<{ title: string; values: readonly unknown[] }>()
const inUse = () => props.values.some((value) => value !== undefined)
const wasUsed = ref(inUse())
watch(inUse, (used) => (wasUsed.value ||= used))
</script>

<template>
  <details :open="wasUsed" :class="{ empty: !inUse() }">
    <summary class="caption">{{ title }}</summary>
    <div class="stack"><slot /></div>
  </details>
</template>

<style scoped>
details {
  margin-bottom: -14px;
  border-top: 1px solid var(--line);
}
summary {
  padding-block: 10px;
  cursor: pointer;
}
.stack {
  padding-bottom: 16px;
}
</style>
