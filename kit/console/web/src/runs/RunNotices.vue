<script setup lang="ts">
// What is to be said of a run as a whole, which no job of it shows.
import { computed } from 'vue'
import { RouterLink } from 'vue-router'
import { api } from '../api/client'
import type { Run } from '../api/types'
import { useResource } from '../api/useResource'
import { t } from '../i18n'
import { runLink } from '../links'
import NoticeBar from '../ui/NoticeBar.vue'
import { now } from '../ui/time'
import { plainLines } from './plainText'
import { countsOf } from './states'

const props = defineProps<{ run: Run }>()

// A process that ends tells nobody, so while there are any they are asked after.
let settled = false
const { data: orphans } = useResource(
  async () => {
    if (props.run.status !== 'interrupted' || settled) return []
    const found = await api.orphans(props.run.id)
    settled = found.length === 0
    return found
  },
  [() => props.run.status === 'interrupted' && now.value],
  1000,
)
const unexplained = computed(() => {
  const { run } = props
  return run.status === 'failed' && !countsOf(run).failed && !run.failedHooks ? run.error : undefined
})
</script>

<template>
  <NoticeBar v-if="run.resumedBy" tone="accent">
    {{ t.wasResumed }}
    <RouterLink :to="runLink(run.resumedBy)">{{ t.toResume }}</RouterLink>
  </NoticeBar>
  <NoticeBar v-if="run.status === 'interrupted'" tone="warn">
    {{ t.interruptedHint }}
    <strong v-for="{ job, processes } in orphans" :key="job">{{ t.stillRunning(job, processes.join(', ')) }}</strong>
  </NoticeBar>
  <NoticeBar v-for="{ name, error } in run.failedHooks" :key="name" tone="bad">
    <strong>{{ t.hookFailed(name) }}</strong>
    <span class="mono">{{ plainLines(error) }}</span>
  </NoticeBar>
  <NoticeBar v-if="unexplained" tone="bad">{{ plainLines(unexplained) }}</NoticeBar>
</template>

<style scoped>
strong {
  display: block;
}
</style>
