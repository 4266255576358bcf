<script setup lang="ts">
import { CalendarClock, Pause } from '@lucide/vue'
import { computed } from 'vue'
import { RouterLink } from 'vue-router'
import { api } from '../api/client'
import { info } from '../api/info'
import { flowChanges, runChanges } from '../api/live'
import { useResource } from '../api/useResource'
import { t } from '../i18n'
import { flowHome } from '../links'
import EmptyState from '../ui/EmptyState.vue'
import LoadFailure from '../ui/LoadFailure.vue'
import NoticeBar from '../ui/NoticeBar.vue'
import { now, relative, zoned } from '../ui/time'
import { useTitle } from '../ui/useTitle'
import { scheduleInWords } from './cron'
import MissedTimes from './MissedTimes.vue'
import PauseButton from './PauseButton.vue'
import RunStrip from './RunStrip.vue'

/** No event tells of a pause that was made elsewhere, or of a time that passes while paused. */
const POLL_MS = 10_000

useTitle(() => t.schedules)
const { data, error, refresh } = useResource(
  () => Promise.all([api.schedules(), api.flows()]),
  [flowChanges, runChanges, () => Math.floor(now.value / POLL_MS)],
  500,
)

// In order of file, so that a row does not move from under the pointer when it is paused or its time comes.
const schedules = computed(() => data.value?.[0])
const runsOf = computed(() => new Map(data.value?.[1].map(({ file, runs }) => [file, runs])))
const withMissed = computed(() => schedules.value?.filter(({ missed }) => missed.length > 0) ?? [])
</script>

<template>
  <div class="page stack">
    <h1>{{ t.schedules }}</h1>
    <NoticeBar v-if="!info.schedules" tone="warn">{{ t.schedulesOff }}</NoticeBar>
    <div v-if="schedules?.length" class="card">
      <table>
        <thead>
          <tr>
            <th>{{ t.flow }}</th>
            <th class="optional">{{ t.schedule }}</th>
            <th>{{ t.nextRun }}</th>
            <th class="optional">{{ t.recentRuns }}</th>
            <th>
              <span class="visually-hidden">{{ t.pause }}</span>
            </th>
          </tr>
        </thead>
        <tbody>
          <tr v-for="one in schedules" :key="one.file" :data-file="one.file">
            <td class="flow">
              <RouterLink :to="flowHome(one)" class="title-link">{{ one.name }}</RouterLink>
              <small class="optional">{{ one.file }}</small>
              <small class="narrow">{{ scheduleInWords(one.schedule) }}</small>
            </td>
            <td class="optional">
              <template v-if="one.schedule">
                {{ scheduleInWords(one.schedule) }}
                <small>
                  <code>{{ one.schedule }}</code>
                  · {{ one.timezone ?? 'UTC' }}
                  <template v-if="one.catchup">· {{ t.catchesUp(one.catchup) }}</template>
                </small>
              </template>
            </td>
            <td class="next">
              <span v-if="one.paused" class="badge tone-idle">
                <Pause />
                {{ t.paused }}
              </span>
              <div v-if="one.problems.length">
                <span class="error">{{ t.cannotStart }}</span>
                <small>{{ one.problems[0]?.message }}</small>
              </div>
              <template v-else-if="one.next">
                {{ zoned(one.next, one.timezone ?? 'UTC') }}
                <small>{{ relative(one.next) }}</small>
              </template>
              <small v-if="one.unfinished.length">{{ t.unfinishedTimes(one.unfinished.length) }}</small>
            </td>
            <td class="optional"><RunStrip :runs="runsOf.get(one.file) ?? []" /></td>
            <td class="action"><PauseButton v-if="runsOf.has(one.file)" :schedule="one" :refresh /></td>
          </tr>
        </tbody>
      </table>
    </div>
    <EmptyState
      v-else-if="schedules"
      class="card"
      :icon="CalendarClock"
      :title="t.noSchedules"
      :text="t.noSchedulesHint"
    />
    <LoadFailure v-else-if="error" :error @retry="refresh" />

    <template v-if="schedules?.length">
      <div class="stack tight missed">
        <h2>{{ t.missedTimes }}</h2>
        <p class="muted">{{ t.missedPolicy }}</p>
      </div>
      <MissedTimes v-for="one in withMissed" :key="one.file" :schedule="one" />
      <NoticeBar v-if="!withMissed.length" tone="good">{{ t.noneMissed }}</NoticeBar>
    </template>
  </div>
</template>

<style scoped>
.missed {
  max-width: 60em;
  margin-top: 16px;
}
.flow {
  min-width: 8em;
}
.next {
  max-width: 26em;
}
.action {
  width: 0;
  text-align: right;
}
@media (min-width: 861px) {
  .narrow {
    display: none;
  }
}
</style>
