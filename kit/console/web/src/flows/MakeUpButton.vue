<script setup lang="ts">
// Starts a flow for a scheduled time that it missed or, once that has been done, shows how it went.
import { Play } from '@lucide/vue'
import { computed } from 'vue'
import { RouterLink } from 'vue-router'
import { api } from '../api/client'
import { info } from '../api/info'
import { freshest } from '../api/live'
import type { MissedTime } from '../api/types'
import { useResource } from '../api/useResource'
import { t } from '../i18n'
import { runLink } from '../links'
import { proposeRun } from '../runs/launch'
import { numberOf } from '../runs/number'
import StateBadge from '../runs/StateBadge.vue'

const props = defineProps<{ missed: MissedTime }>()
const { data: fetched } = useResource(
  async () => (props.missed.madeUpBy && !props.missed.makeUp ? api.run(props.missed.madeUpBy) : undefined),
  [() => props.missed.madeUpBy],
)
const makeUp = computed(() => {
  const run = props.missed.makeUp ?? fetched.value
  return run && freshest(run)
})
</script>

<template>
  <RouterLink v-if="makeUp" :to="runLink(makeUp.id)" class="made-up">
    {{ (makeUp.status === 'succeeded' ? t.madeUpBy : t.triedBy)(numberOf(makeUp)) }}
    <StateBadge :state="makeUp.status" />
  </RouterLink>
  <span v-else-if="missed.madeUpBy" class="muted">{{ t.startedLater }}</span>
  <button
    v-else-if="info.can.run && missed.flow"
    @click="proposeRun(missed.flow, missed.name, { scheduled: missed.scheduled })"
  >
    <Play />
    {{ t.makeUp }}
  </button>
</template>

<style scoped>
.made-up {
  display: inline-flex;
  flex-wrap: wrap;
  align-items: center;
  justify-content: end;
  gap: 2px 8px;
}
</style>
