<script setup lang="ts">
import type { State, Status } from '../api/types'
import { t } from '../i18n'
import { STATES } from './states'

defineProps<{ state: State | Status }>()
</script>

<template>
  <span class="badge" :class="`tone-${STATES[state].tone}`">
    <component :is="STATES[state].icon" :class="{ spin: state === 'running' }" />
    {{ t.states[state] }}
    <slot />
  </span>
</template>
