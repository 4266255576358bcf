<script setup lang="ts">
import { t } from '../i18n'
import { STATES, type Shown } from './states'

defineProps<{ state: Shown }>()
</script>

<template>
  <span class="badge" :class="`tone-${STATES[state].tone}`">
    <component :is="STATES[state].icon" :class="{ spin: state === 'running' }" />
    {{ t.states[state] }}
    <slot />
  </span>
</template>
