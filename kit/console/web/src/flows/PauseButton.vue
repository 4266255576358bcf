<script setup lang="ts">
import { Pause, Play } from '@lucide/vue'
import { computed, ref } from 'vue'
import { api } from '../api/client'
import { info } from '../api/info'
import type { Schedule } from '../api/types'
import { t } from '../i18n'
import { attempt } from '../ui/toasts'

const props = defineProps<{ schedule: Schedule; refresh: () => Promise<void> }>()
const busy = ref(false)
const allowed = computed(() => info.can.run && (props.schedule.paused !== 'file' || info.can.edit))

async function removePausedKey(file: string) {
  const { flow, revision } = await api.flow(file)
  if (!flow) throw new Error(t.errors.paused_in_file)
  await api.save(file, { flow: { ...flow, paused: undefined } }, revision)
}

async function toggle() {
  const { file, paused } = props.schedule
  busy.value = true
  await attempt(async () => {
    if (paused === 'file') await removePausedKey(file)
    await api.pause(file, !paused)
  })
  await props.refresh()
  busy.value = false
}
</script>

<template>
  <button
    v-if="allowed"
    :disabled="busy"
    :aria-label="(schedule.paused ? t.unpauseNamed : t.pauseNamed)(schedule.name)"
    :title="schedule.paused === 'file' ? t.unpauseEditsFile(schedule.file) : t.pauseHint"
    @click="toggle"
  >
    <component :is="schedule.paused ? Play : Pause" />
    <span class="optional">{{ schedule.paused ? t.unpause : t.pause }}</span>
  </button>
</template>
