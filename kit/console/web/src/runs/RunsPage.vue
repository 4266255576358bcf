<script setup lang="ts">
import { t } from '../i18n'
import { useTitle } from '../ui/useTitle'
import RunHistory from './RunHistory.vue'

useTitle(() => t.runs)
</script>

<template>
  <div class="page stack">
    <RunHistory>
      <h1>{{ t.runs }}</h1>
    </RunHistory>
  </div>
</template>
