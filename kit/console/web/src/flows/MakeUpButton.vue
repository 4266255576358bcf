<script setup lang="ts">
// Starts a flow for a scheduled time that it missed, unless that has been done.
import { Play } from '@lucide/vue'
import { RouterLink } from 'vue-router'
import { api } from '../api/client'
import { info } from '../api/info'
import type { Run } from '../api/types'
import { useResource } from '../api/useResource'
import { t } from '../i18n'
import { runLink, useOpenRun } from '../links'
import { numberOf } from '../runs/number'
import { attempt } from '../ui/toasts'

const props = defineProps<{ missed: Run }>()
const openRun = useOpenRun()
const { data: madeUp } = useResource(
  async () => (props.missed.madeUpBy ? api.run(props.missed.madeUpBy) : undefined),
  [() => props.missed.madeUpBy],
)
const start = (file: string) => attempt(() => openRun(api.start(file, { scheduled: props.missed.scheduled })))
</script>

<template>
  <RouterLink v-if="missed.madeUpBy" :to="runLink(missed.madeUpBy)">
    {{ madeUp ? t.madeUpBy(numberOf(madeUp)) : t.madeUp }}
  </RouterLink>
  <button v-else-if="info.can.run && missed.flow" @click="start(missed.flow)">
    <Play />
    {{ t.makeUp }}
  </button>
</template>
