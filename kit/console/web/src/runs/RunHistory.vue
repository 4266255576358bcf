<script setup lang="ts">
import { History } from '@lucide/vue'
import { computed } from 'vue'
import { RouterLink, useRouter } from 'vue-router'
import { api } from '../api/client'
import { freshest, runChanges } from '../api/live'
import { useResource } from '../api/useResource'
import { whenOf, zoneOf } from '../flows/zones'
import { count, t } from '../i18n'
import { runLink } from '../links'
import EmptyState from '../ui/EmptyState.vue'
import LoadFailure from '../ui/LoadFailure.vue'
import ShareBar from '../ui/ShareBar.vue'
import { elapsed, relative, zoned } from '../ui/time'
import { missedBecause } from './cause'
import { numberOf } from './number'
import RunFilters from './RunFilters.vue'
import StateBadge from './StateBadge.vue'
import { countsOf, doneOf, sharesOf, timeOf } from './states'
import { useRunFilter } from './useRunFilter'

const props = defineProps<{ flow?: string }>()
const router = useRouter()
const view = useRunFilter()
const { filtered, cursors, turnTo } = view
const query = computed(() => ({
  ...view.filter.value,
  ...(props.flow && { flow: props.flow }),
  before: cursors.value.at(-1),
}))

const { data, error, refresh } = useResource(
  () => api.runs(query.value),
  [() => JSON.stringify(query.value), runChanges],
  100,
)
const runs = computed(() => data.value?.runs.map(freshest))
</script>

<template>
  <slot />
  <RunFilters :view :any-flow="!flow" />
  <div v-if="runs?.length" class="card">
    <table>
      <thead>
        <tr>
          <th>{{ t.runNoun }}</th>
          <th>{{ t.status }}</th>
          <th class="optional">{{ t.progress }}</th>
          <th>{{ t.started }}</th>
          <th class="optional">{{ t.duration }}</th>
        </tr>
      </thead>
      <tbody>
        <tr v-for="run in runs" :key="run.id" class="linked" @click="router.push(runLink(run.id))">
          <td>
            <RouterLink :to="runLink(run.id)" class="title-link" @click.stop>
              {{ run.name }}
              <span class="muted">{{ numberOf(run) }}</span>
            </RouterLink>
            <small>
              {{ t.triggers[run.trigger] }}
              <template v-if="run.only">· {{ t.onlyJobs(run.only.join(', ')) }}</template>
              <template v-if="run.resumes">· {{ t.continues }}</template>
              <template v-if="run.scheduled && run.status !== 'missed'">
                · {{ t.scheduledFor }} {{ zoned(run.scheduled, zoneOf(run.flow)) }}
              </template>
            </small>
            <small v-if="run.params" class="mono clip params">
              {{
                Object.entries(run.params)
                  .map((pair) => pair.join('='))
                  .join(' ')
              }}
            </small>
          </td>
          <td><StateBadge :state="run.status" /></td>
          <td class="optional progress">
            <small v-if="run.status === 'missed'">{{ missedBecause(run) }}</small>
            <template v-else>
              <ShareBar :shares="sharesOf(countsOf(run))" />
              <small>{{ count(doneOf(countsOf(run))) }} / {{ count(run.tasks) }}</small>
            </template>
          </td>
          <td>
            {{ whenOf(run) }}
            <small>{{ relative(timeOf(run)) }}</small>
          </td>
          <td class="optional nowrap">{{ run.status === 'missed' ? '' : elapsed(run, run.status) }}</td>
        </tr>
      </tbody>
    </table>
  </div>
  <EmptyState
    v-else-if="runs"
    class="card"
    :icon="History"
    :title="filtered ? t.noMatches : t.noRuns"
    :text="filtered ? undefined : t.noRunsHint"
  />
  <LoadFailure v-else-if="error" :error @retry="refresh" />
  <div v-if="cursors.length || data?.more" class="row">
    <button class="push" :disabled="!cursors.length" @click="turnTo(cursors.slice(0, -1))">{{ t.newer }}</button>
    <button :disabled="!data?.more" @click="turnTo([...cursors, runs?.at(-1)?.id ?? 0])">{{ t.older }}</button>
  </div>
</template>

<style scoped>
.progress {
  width: 24%;
}
.params {
  max-width: min(40vw, 480px);
}
.shares {
  margin: 8px 0 4px;
}
</style>
