<script setup lang="ts">
import { Pencil, Play, Square, StepForward } from '@lucide/vue'
import { computed, ref } from 'vue'
import { RouterLink } from 'vue-router'
import { api } from '../api/client'
import { info } from '../api/info'
import type { Run } from '../api/types'
import { zoneOf } from '../flows/zones'
import { t } from '../i18n'
import { flowLink, runLink } from '../links'
import ModalDialog from '../ui/ModalDialog.vue'
import { dateTime, duration, elapsed, now, zoned } from '../ui/time'
import { proposeAgain, proposeResume } from './launch'
import { numberOf } from './number'
import StateBadge from './StateBadge.vue'

const props = defineProps<{ run: Run }>()
const confirming = ref(false)

const facts = computed(() => {
  const { run } = props
  const left = run.status === 'running' && run.eta ? Date.parse(run.eta) - now.value : 0
  const ran = run.status !== 'missed'
  return [
    t.triggers[run.trigger],
    ran && dateTime(run.start),
    ran && elapsed(run, run.status),
    left >= 1000 && t.timeLeft(duration(left)),
    run.scheduled && `${t.scheduledFor} ${zoned(run.scheduled, zoneOf(run.flow))}`,
    run.only && t.onlyJobs(run.only.join(', ')),
    run.from && t.rerunFrom(run.from),
    ...Object.entries(run.params ?? {}).map(([name, value]) => `${name}=${value}`),
  ]
    .filter(Boolean)
    .join(' · ')
})
</script>

<template>
  <div class="row wrap">
    <h1 class="row">
      <span class="clip">{{ run.name }}</span>
      <span class="muted">{{ numberOf(run) }}</span>
    </h1>
    <StateBadge :state="run.status" :data-status="run.status" role="status" />
    <div class="row wrap push">
      <RouterLink v-if="run.flow" class="button" :to="flowLink(run.flow, undefined, run.id)" :aria-label="t.openFlow">
        <Pencil />
        <span class="optional">{{ t.openFlow }}</span>
      </RouterLink>
      <template v-if="info.can.run && run.status !== 'missed'">
        <button v-if="run.status === 'running'" class="error" :disabled="run.canceling" @click="confirming = true">
          <Square />
          {{ run.canceling ? t.canceling : t.cancelRun }}
        </button>
        <button v-else-if="run.flow" :title="t.runAgainHint" @click="proposeAgain(run)">
          <Play />
          {{ t.runAgain }}
        </button>
        <button v-if="run.canResume" class="primary" :title="t.resumeHint" @click="proposeResume(run)">
          <StepForward />
          {{ t.resume }}
        </button>
      </template>
    </div>
  </div>
  <p class="muted summary">
    {{ facts }}
    <template v-if="run.resumes">
      ·
      <RouterLink :to="runLink(run.resumes)">{{ t.continues }}</RouterLink>
    </template>
  </p>
  <ModalDialog
    v-if="confirming"
    danger
    :title="t.cancelRun"
    :action="t.cancelRun"
    :dismissal="t.keepRunning"
    :perform="() => api.cancel(run.id)"
    @close="confirming = false"
  >
    <p>{{ t.cancelWarning }}</p>
  </ModalDialog>
</template>

<style scoped>
.button {
  color: inherit;
}
.summary {
  font-size: 13px;
  overflow-wrap: anywhere;
}
</style>
