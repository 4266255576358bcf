<script setup lang="ts">
// A pane along the bottom, whose upper border can be dragged or moved by arrow keys.
import { ref } from 'vue'
import { t } from '../i18n'

defineProps<{ full: boolean }>()
const height = ref(Math.round(innerHeight * 0.3))
const resize = (to: number) => (height.value = Math.round(Math.max(48, Math.min(innerHeight - 380, to))))
const grip = (event: PointerEvent) => event.currentTarget as Element

function drag(event: PointerEvent) {
  if (grip(event).hasPointerCapture(event.pointerId)) resize(innerHeight - event.clientY)
}
</script>

<template>
  <section class="drawer" :class="{ full }" :style="full ? undefined : { height: `${height}px` }">
    <div
      v-if="!full"
      class="grip"
      role="separator"
      tabindex="0"
      :aria-label="t.resize"
      :aria-valuenow="height"
      @pointerdown.prevent="grip($event).setPointerCapture($event.pointerId)"
      @pointermove="drag"
      @keydown.up.prevent="resize(height + 40)"
      @keydown.down.prevent="resize(height - 40)"
    />
    <slot />
  </section>
</template>

<style scoped>
.drawer {
  position: relative;
  display: flex;
  min-height: 0;
  background: var(--surface);
}
.drawer:not(.full) {
  border-top: 1px solid var(--line);
}
.full {
  flex: 1;
}
.grip {
  position: absolute;
  inset: -3px 0 auto;
  z-index: 1;
  height: 6px;
  cursor: row-resize;
  touch-action: none;
}
.grip:hover {
  background: var(--accent);
}
@media (max-width: 860px) {
  .drawer {
    flex-direction: column;
    overflow: auto;
  }
}
</style>
