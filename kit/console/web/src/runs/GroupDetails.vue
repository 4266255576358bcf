<script setup lang="ts">
import { RouterLink } from 'vue-router'
import type { Group, Run } from '../api/types'
import { t } from '../i18n'
import { duration } from '../ui/time'
import CountLinks from './CountLinks.vue'
import { countsOf } from './states'

defineProps<{ run: Run; group: Group }>()
</script>

<template>
  <div class="stack">
    <h2 class="clip" :title="group.type">{{ group.type }}</h2>
    <CountLinks :counts="countsOf(run, group.counts)" :type="group.type" />
    <dl class="facts">
      <dt>{{ t.totalTime }}</dt>
      <dd>{{ duration(group.seconds * 1000) }}</dd>
    </dl>
    <RouterLink :to="{ query: { tab: 'timeline', type: group.type } }">{{ t.showAll(group.tasks) }}</RouterLink>
  </div>
</template>
