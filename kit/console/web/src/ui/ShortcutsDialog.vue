<script setup lang="ts">
import { computed } from 'vue'
import { t } from '../i18n'
import ModalDialog from './ModalDialog.vue'
import { MOD } from './shortcuts'

const rows = computed(() => [
  ['← ↑ → ↓', t.keys.select],
  ['Enter', t.keys.open],
  ['Esc', t.keys.back],
  ['/', t.findJob],
  ['+ − 0', t.keys.zoom],
  ['N', t.keys.add],
  ['Shift+← ↑ → ↓', t.keys.move],
  [t.keys.shiftClick, t.keys.selectMany],
  [`${MOD}+A`, t.keys.selectAll],
  [`${MOD}+D`, t.duplicate],
  ['Delete', t.keys.remove],
  ['L', t.arrange],
  [`${MOD}+Z`, t.undo],
  [`${MOD}+Shift+Z`, t.redo],
  [`${MOD}+S`, t.save],
  [`${MOD}+Enter`, t.saveAndRun],
])
</script>

<template>
  <ModalDialog :title="t.shortcuts">
    <dl class="facts">
      <template v-for="[keys, effect] in rows" :key="keys">
        <dt>
          <kbd>{{ keys }}</kbd>
        </dt>
        <dd>{{ effect }}</dd>
      </template>
    </dl>
    <p class="muted">{{ t.keys.connect }}</p>
  </ModalDialog>
</template>
