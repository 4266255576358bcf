<script setup lang="ts">
// The latest times that one flow missed.
import { ref } from 'vue'
import { RouterLink } from 'vue-router'
import type { Schedule } from '../api/types'
import { t } from '../i18n'
import { runLink } from '../links'
import { missedBecause } from '../runs/cause'
import { zoned } from '../ui/time'
import MakeUpButton from './MakeUpButton.vue'

const FEW = 3

defineProps<{ schedule: Schedule }>()
const expanded = ref(false)
</script>

<template>
  <section class="card" :aria-label="schedule.name">
    <h3 class="title-link">{{ schedule.name }}</h3>
    <table>
      <tbody>
        <tr v-for="run in expanded ? schedule.missed : schedule.missed.slice(0, FEW)" :key="run.id">
          <td>
            <RouterLink :to="runLink(run.id)">
              {{ zoned(run.scheduled ?? run.start, schedule.timezone ?? 'UTC') }}
            </RouterLink>
            <small>{{ missedBecause(run) }}</small>
          </td>
          <td class="action"><MakeUpButton :missed="run" /></td>
        </tr>
        <tr v-if="schedule.missed.length > FEW && (!expanded || schedule.moreMissed)">
          <td colspan="2">
            <button v-if="!expanded" class="link" @click="expanded = true">{{ t.earlierMissed }}</button>
            <RouterLink v-else :to="{ path: '/runs', query: { status: 'missed', flow: schedule.file } }">
              {{ t.allMissed }}
            </RouterLink>
          </td>
        </tr>
      </tbody>
    </table>
  </section>
</template>

<style scoped>
h3 {
  padding: 10px 16px;
  font-size: 14px;
}
.action {
  text-align: right;
}
@media (max-width: 860px) {
  h3 {
    padding-inline: 10px;
  }
}
</style>
