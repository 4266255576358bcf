<script setup lang="ts">
// Starts a flow for a scheduled time that it missed.
import { Play } from '@lucide/vue'
import { api } from '../api/client'
import { info } from '../api/info'
import type { Run } from '../api/types'
import { t } from '../i18n'
import { useOpenRun } from '../links'
import { attempt } from '../ui/toasts'

const props = defineProps<{ missed: Run }>()
const openRun = useOpenRun()
const start = (file: string) => attempt(() => openRun(api.start(file, { scheduled: props.missed.scheduled })))
</script>

<template>
  <button v-if="info.can.run && missed.flow" @click="start(missed.flow)">
    <Play />
    {{ t.makeUp }}
  </button>
</template>
