<script setup lang="ts" generic="T">
// Rows of one height, of which only those in view are in the page.
import { computed, onMounted, onUnmounted, ref, useTemplateRef } from 'vue'

const SPARE_ROWS = 8

const props = defineProps<{ items: readonly T[]; rowHeight: number }>()
defineSlots<{ default: (row: { item: T }) => unknown }>()

const scroller = useTemplateRef('scroller')
const view = ref({ top: 0, height: 0 })
const measure = () => (view.value = { top: scroller.value?.scrollTop ?? 0, height: scroller.value?.clientHeight ?? 0 })
const resizes = new ResizeObserver(measure)
onMounted(() => {
  if (scroller.value) resizes.observe(scroller.value)
})
onUnmounted(() => resizes.disconnect())

const first = computed(() => Math.max(0, Math.floor(view.value.top / props.rowHeight) - SPARE_ROWS))
const rows = computed(() =>
  props.items.slice(first.value, first.value + Math.ceil(view.value.height / props.rowHeight) + 2 * SPARE_ROWS),
)
</script>

<template>
  <div ref="scroller" class="scroller" @scroll.passive="measure">
    <div role="list" :style="{ height: `${items.length * rowHeight}px`, paddingTop: `${first * rowHeight}px` }">
      <div v-for="(item, i) in rows" :key="first + i" role="listitem" :style="{ height: `${rowHeight}px` }">
        <slot :item />
      </div>
    </div>
  </div>
</template>

<style scoped>
.scroller {
  flex: 1;
  min-height: 0;
  overflow: auto;
  overflow-anchor: none;
  scrollbar-gutter: stable;
}
</style>
