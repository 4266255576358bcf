<script setup lang="ts">
import type { Share } from '../graph/look'

defineProps<{ shares: readonly Share[] }>()
</script>

<template>
  <span class="shares" aria-hidden="true">
    <template v-for="(share, i) in shares" :key="i">
      <span v-if="share.count" :class="`tone-${share.tone}`" :style="{ flexGrow: share.count }" />
    </template>
  </span>
</template>

<style scoped>
.shares {
  display: flex;
  gap: 1px;
  height: 5px;
  overflow: hidden;
  border-radius: 3px;
  background: var(--line);
}
.shares > span {
  min-width: 3px;
  background: var(--tone);
}
.shares > .tone-idle {
  background: none;
}
</style>
