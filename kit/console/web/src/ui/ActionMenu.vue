<script setup lang="ts">
import { Ellipsis } from '@lucide/vue'
import { ref, useTemplateRef } from 'vue'
import { t } from '../i18n'
import IconButton from './IconButton.vue'

const open = ref(false)
const root = useTemplateRef('root')
const buttons = () => [...(root.value?.querySelectorAll<HTMLElement>('button:enabled') ?? [])]

function close() {
  open.value = false
  buttons()[0]?.focus()
}

function step(by: number) {
  const all = buttons()
  all.at((all.findIndex((button) => button === document.activeElement) + by) % all.length)?.focus()
}

function leave({ relatedTarget }: FocusEvent) {
  if (!(relatedTarget instanceof Node && root.value?.contains(relatedTarget))) open.value = false
}
</script>

<template>
  <div
    ref="root"
    class="menu"
    @focusout="leave"
    @mousedown.prevent="buttons()[0]?.focus()"
    @keydown.esc="close"
    @keydown.down.prevent="step(1)"
    @keydown.up.prevent="step(-1)"
  >
    <IconButton :icon="Ellipsis" :label="t.more" :aria-expanded="open" @click="open = !open" />
    <div v-if="open" class="popup" @click="close"><slot /></div>
  </div>
</template>

<style scoped>
.menu {
  position: relative;
}
.popup {
  top: calc(100% + 4px);
  right: 0;
  display: grid;
}
.popup :deep(button) {
  justify-content: start;
  gap: 10px;
  border: 0;
  font-weight: 400;
}
</style>
