<script setup lang="ts">
import { History } from '@lucide/vue'
import { computed, ref, watch } from 'vue'
import { RouterLink, useRouter } from 'vue-router'
import { api } from '../api/client'
import { freshest, runChanges } from '../api/live'
import { useResource } from '../api/useResource'
import { count, t } from '../i18n'
import { runLink, useQuery } from '../links'
import EmptyState from '../ui/EmptyState.vue'
import LoadFailure from '../ui/LoadFailure.vue'
import ShareBar from '../ui/ShareBar.vue'
import { dateTime, elapsed, relative } from '../ui/time'
import { numberOf } from './number'
import StateBadge from './StateBadge.vue'
import { doneOf, sharesOf, STATUSES, timeOf } from './states'

const props = defineProps<{ flow?: string }>()
const router = useRouter()
const status = useQuery('status')
/** Where each page after the first begins. */
const cursors = ref<number[]>([])
watch(status, () => (cursors.value = []))
const before = () => cursors.value.at(-1)

const { data, error, refresh } = useResource(
  () => api.runs({ flow: props.flow, status: status.value, before: before() }),
  [status, before, runChanges],
  100,
)
const runs = computed(() => data.value?.runs.map(freshest))
</script>

<template>
  <div class="row">
    <slot />
    <select v-model="status" class="filter push" :aria-label="t.status">
      <option value="">{{ t.anyStatus }}</option>
      <option v-for="one in STATUSES" :key="one" :value="one">{{ t.states[one] }}</option>
    </select>
  </div>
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
              <template v-if="run.resumes">· {{ t.continues }}</template>
            </small>
          </td>
          <td><StateBadge :state="run.status" /></td>
          <td class="optional progress">
            <small v-if="run.status === 'missed'">{{ t.missedBecause(run.error ?? '') }}</small>
            <template v-else>
              <ShareBar :shares="sharesOf(run.counts)" />
              <small>{{ count(doneOf(run.counts)) }} / {{ count(run.tasks) }}</small>
            </template>
          </td>
          <td>
            {{ dateTime(timeOf(run)) }}
            <small>{{ relative(timeOf(run)) }}</small>
          </td>
          <td class="optional nowrap">{{ run.status === 'missed' ? '' : elapsed(run) }}</td>
        </tr>
      </tbody>
    </table>
  </div>
  <EmptyState
    v-else-if="runs"
    class="card"
    :icon="History"
    :title="status ? t.noMatches : t.noRuns"
    :text="status ? undefined : t.noRunsHint"
  />
  <LoadFailure v-else-if="error" :error @retry="refresh" />
  <div v-if="cursors.length || data?.more" class="row">
    <button class="push" :disabled="!cursors.length" @click="cursors.pop()">{{ t.newer }}</button>
    <button :disabled="!data?.more" @click="cursors.push(runs?.at(-1)?.id ?? 0)">{{ t.older }}</button>
  </div>
</template>

<style scoped>
.progress {
  width: 24%;
}
.shares {
  margin: 8px 0 4px;
}
</style>
