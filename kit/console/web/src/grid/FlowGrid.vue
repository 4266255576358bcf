<script setup lang="ts">
// A flow's jobs against its times. Which times are shown is in the address.
import { CalendarRange, ChevronLeft, ChevronRight, X } from '@lucide/vue'
import { computed, ref, shallowRef, watch } from 'vue'
import { useRoute, useRouter } from 'vue-router'
import { api, failedWith } from '../api/client'
import { info } from '../api/info'
import { flowChanges, runChanges } from '../api/live'
import type { Failure, TimeRange } from '../api/types'
import { useResource } from '../api/useResource'
import { zoneOf } from '../flows/zones'
import { t } from '../i18n'
import { useQuery } from '../links'
import IconButton from '../ui/IconButton.vue'
import LoadFailure from '../ui/LoadFailure.vue'
import NoticeBar from '../ui/NoticeBar.vue'
import { useWindowEvent } from '../ui/shortcuts'
import { now, zoned } from '../ui/time'
import { attempt } from '../ui/toasts'
import BackfillDialog from './BackfillDialog.vue'
import { knownZone, rangeInWords } from './columns'
import GridTable from './GridTable.vue'

/** How often it is read again, in milliseconds: a job's state, and a time that comes, make no event. */
const POLL = { busy: 1000, idle: 20_000 }

const props = defineProps<{ file: string }>()
const zone = computed(() => knownZone(zoneOf(props.file)))
const [route, router] = [useRoute(), useRouter()]
const [before, after] = [useQuery('until'), useQuery('since')]

/** As many times as there is room for, beside the page's margins and the jobs' names. */
const timesThatFit = () =>
  Math.max(5, Math.floor((Math.min(innerWidth - 40, 1200) - Math.min(200, innerWidth / 4)) / 36))
const limit = ref(timesThatFit())
useWindowEvent('resize', () => (limit.value = timesThatFit()))

const busy = ref(false)
const tick = () => (document.hidden ? 0 : Math.floor(now.value / (busy.value ? POLL.busy : POLL.idle)))
const {
  data: grid,
  error,
  refresh,
} = useResource(
  () => api.grid(props.file, { before: before.value, after: after.value, limit: limit.value }),
  [before, after, limit, runChanges, flowChanges, tick],
  200,
)
watch(
  grid,
  (shown) =>
    (busy.value = !!shown?.backfill || !!shown?.times.some(({ state }) => state === 'running' || state === 'queued')),
)

const turn = (to: { until?: string; since?: string }) =>
  router.push({ query: { ...route.query, until: undefined, since: undefined, ...to } })
const [first, last] = [computed(() => grid.value?.times[0]?.at), computed(() => grid.value?.times.at(-1)?.at)]

const day = ref('')
// Each digit that is typed turns the page, which must not rewrite the field before the next digit comes.
const typing = ref(false)
watch([last, typing], ([at]) => {
  if (!typing.value) day.value = at?.slice(0, 10) ?? ''
})
function turnToDay() {
  const offset = /(Z|[+-]\d\d:\d\d)$/.exec(last.value ?? '')?.[0] ?? 'Z'
  if (/^(19|2\d)\d\d-/.test(day.value)) void turn({ until: `${day.value}T23:59:59${offset}` }) // not a year that is half typed
}

const selection = shallowRef<TimeRange>()
const asking = ref(false)
function started() {
  asking.value = false
  selection.value = undefined
  void refresh()
}
const whyRefused = ({ code, jobs = [], error }: Failure) =>
  code === 'overtaken' ? t.refusedOvertaken(jobs.slice(0, 5).join(', ')) : error
</script>

<template>
  <div v-if="grid && !failedWith(error, 'invalid')" class="page times">
    <div class="row wrap">
      <template v-if="info.can.run">
        <button :class="{ primary: selection }" :disabled="!selection || !!grid.backfill" @click="asking = true">
          <CalendarRange />
          {{ t.backfill }}…
        </button>
        <div class="row range">
          <small>{{ selection ? rangeInWords(selection, zone) : t.gridHint }}</small>
          <IconButton v-if="selection" :icon="X" :label="t.clearSelection" @click="selection = undefined" />
        </div>
      </template>
      <div class="row push">
        <button v-if="grid.later" class="link" @click="turn({})">{{ t.toLatest }}</button>
        <IconButton :icon="ChevronLeft" :label="t.earlierTimes" :disabled="!first" @click="turn({ until: first })" />
        <input
          v-model="day"
          type="date"
          :aria-label="t.upTo"
          :title="t.upTo"
          @change="turnToDay"
          @focus="typing = true"
          @blur="typing = false"
        />
        <IconButton :icon="ChevronRight" :label="t.laterTimes" :disabled="!grid.later" @click="turn({ since: last })" />
      </div>
    </div>
    <div v-if="grid.times.length" class="card">
      <GridTable v-model="selection" :grid :zone :selectable="info.can.run" />
    </div>
    <p v-else class="muted">{{ t.noTimes }}</p>
    <small v-if="grid.moreJobs">{{ t.andMore(grid.moreJobs) }}</small>
    <NoticeBar v-if="grid.backfill" tone="accent">
      {{ t.backfilling(rangeInWords(grid.backfill, zone)) }}
      <template v-if="info.can.run" #actions>
        <button @click="attempt(() => api.stopBackfill(file))">{{ t.stopBackfill }}</button>
      </template>
    </NoticeBar>
    <NoticeBar v-if="grid.refused" tone="warn">
      <strong>{{ t.backfillRefused }}</strong>
      <div v-for="one in grid.refused" :key="one.at">{{ zoned(one.at, zone) }}: {{ whyRefused(one) }}</div>
    </NoticeBar>
    <BackfillDialog
      v-if="asking && selection"
      :file
      :zone
      :range="selection"
      @started="started"
      @close="asking = false"
    />
  </div>
  <LoadFailure v-else-if="error" :error @retry="refresh" />
</template>

<style scoped>
.times {
  display: flex;
  flex-direction: column;
  gap: 12px;
  min-height: 0;
  padding-block: 16px;
}
.times > * {
  flex: none;
}
.times > .card {
  flex: 0 1 auto;
  min-height: 200px;
  overflow: auto;
}
/* Its size does not follow its text, so the times stay where they are between one click and the next. */
.range {
  flex: 1 1 170px;
  height: 36px;
}
@media (max-width: 860px) {
  .range {
    flex-basis: 100%;
    order: 1;
  }
}
input {
  width: 150px;
}
</style>
