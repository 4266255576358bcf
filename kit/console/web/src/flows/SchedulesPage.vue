<script setup lang="ts">
import { CalendarClock } from '@lucide/vue'
import { computed } from 'vue'
import { RouterLink } from 'vue-router'
import { api } from '../api/client'
import { info } from '../api/info'
import { flowChanges, runChanges } from '../api/live'
import type { Run } from '../api/types'
import { useResource } from '../api/useResource'
import { t } from '../i18n'
import { flowLink, runLink } from '../links'
import { missedBecause } from '../runs/cause'
import EmptyState from '../ui/EmptyState.vue'
import LoadFailure from '../ui/LoadFailure.vue'
import NoticeBar from '../ui/NoticeBar.vue'
import { relative, zoned } from '../ui/time'
import { useTitle } from '../ui/useTitle'
import { scheduleInWords } from './cron'
import MakeUpButton from './MakeUpButton.vue'
import RunStrip from './RunStrip.vue'

useTitle(() => t.schedules)
const { data, error, refresh } = useResource(
  () => Promise.all([api.flows(), api.runs({ status: 'missed', limit: 20 })]),
  [flowChanges, runChanges],
  500,
)

const timeOf = (time?: string) => (time ? Date.parse(time) : Number.MAX_SAFE_INTEGER)
const scheduled = computed(() =>
  data.value?.[0].filter((flow) => flow.schedule).sort((a, b) => timeOf(a.next) - timeOf(b.next)),
)
const missed = computed(() => data.value?.[1])
const zoneOf = (run: Run) => data.value?.[0].find((flow) => flow.file === run.flow)?.timezone ?? 'UTC'
</script>

<template>
  <div class="page stack">
    <h1>{{ t.schedules }}</h1>
    <NoticeBar v-if="!info.schedules" tone="warn">{{ t.schedulesOff }}</NoticeBar>
    <div v-if="scheduled?.length" class="card">
      <table>
        <thead>
          <tr>
            <th>{{ t.flow }}</th>
            <th>{{ t.schedule }}</th>
            <th>{{ t.nextRun }}</th>
            <th class="optional">{{ t.recentRuns }}</th>
          </tr>
        </thead>
        <tbody>
          <tr v-for="{ file, name, schedule = '', timezone = 'UTC', next, problems, runs } in scheduled" :key="file">
            <td>
              <RouterLink :to="flowLink(file)" class="title-link">{{ name || file }}</RouterLink>
              <small>{{ file }}</small>
            </td>
            <td>
              {{ scheduleInWords(schedule) }}
              <small>
                <code>{{ schedule }}</code>
                · {{ timezone }}
              </small>
            </td>
            <td v-if="problems.length" class="error">{{ t.cannotStart }}</td>
            <td v-else>
              <template v-if="next">
                {{ zoned(next, timezone) }}
                <small :title="zoned(next)">{{ relative(next) }}</small>
              </template>
            </td>
            <td class="optional"><RunStrip :runs /></td>
          </tr>
        </tbody>
      </table>
    </div>
    <EmptyState
      v-else-if="scheduled"
      class="card"
      :icon="CalendarClock"
      :title="t.noSchedules"
      :text="t.noSchedulesHint"
    />
    <LoadFailure v-else-if="error" :error @retry="refresh" />

    <template v-if="missed && (scheduled?.length || missed.runs.length)">
      <div class="stack tight missed">
        <h2>{{ t.missedTimes }}</h2>
        <p class="muted">{{ t.missedPolicy }}</p>
      </div>
      <div v-if="missed.runs.length" class="card">
        <table>
          <thead>
            <tr>
              <th>{{ t.flow }}</th>
              <th>{{ t.scheduledFor }}</th>
              <th class="optional">{{ t.reason }}</th>
              <th>
                <span class="visually-hidden">{{ t.makeUp }}</span>
              </th>
            </tr>
          </thead>
          <tbody>
            <tr v-for="run in missed.runs" :key="run.id">
              <td>
                <RouterLink :to="runLink(run.id)" class="title-link">{{ run.name }}</RouterLink>
              </td>
              <td>{{ zoned(run.scheduled ?? run.start, zoneOf(run)) }}</td>
              <td class="muted optional">{{ missedBecause(run) }}</td>
              <td class="action">
                <MakeUpButton :missed="run" />
              </td>
            </tr>
          </tbody>
        </table>
      </div>
      <NoticeBar v-else tone="good">{{ t.noneMissed }}</NoticeBar>
      <RouterLink v-if="missed.more" to="/runs?status=missed">{{ t.allMissed }}</RouterLink>
    </template>
  </div>
</template>

<style scoped>
.missed {
  max-width: 60em;
  margin-top: 16px;
}
.action {
  text-align: right;
}
</style>
