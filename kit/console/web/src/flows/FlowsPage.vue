<script setup lang="ts">
import { Import, Play, Plus, TriangleAlert, Workflow } from '@lucide/vue'
import { computed, ref } from 'vue'
import { RouterLink, useRouter } from 'vue-router'
import { api } from '../api/client'
import { info } from '../api/info'
import { flowChanges, runChanges } from '../api/live'
import { useResource } from '../api/useResource'
import { t } from '../i18n'
import { flowHome, runLink } from '../links'
import { proposeRun } from '../runs/launch'
import StateBadge from '../runs/StateBadge.vue'
import { timeOf } from '../runs/states'
import EmptyState from '../ui/EmptyState.vue'
import LoadFailure from '../ui/LoadFailure.vue'
import { matcher } from '../ui/text'
import { relative, zoned } from '../ui/time'
import { useTitle } from '../ui/useTitle'
import { scheduleInWords } from './cron'
import ImportDialog from './ImportDialog.vue'
import NameDialog from './NameDialog.vue'
import RunStrip from './RunStrip.vue'
import { whenOf } from './zones'

useTitle(() => t.flows)
const router = useRouter()
const { data: flows, error, refresh } = useResource(api.flows, [flowChanges, runChanges], 100)
const query = ref('')
const dialog = ref<'new' | 'import'>()

const shown = computed(() => {
  const accepts = matcher(query.value)
  return (flows.value ?? []).filter(({ name, file }) => accepts(name) || accepts(file))
})

const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone
const create = (file: string, name: string) => api.save(file, { flow: { name, timezone, jobs: [], edges: [] } })
</script>

<template>
  <div class="page stack">
    <div class="row wrap">
      <h1>{{ t.flows }}</h1>
      <span class="push" />
      <input
        v-if="flows?.length"
        v-model="query"
        type="search"
        class="filter"
        :placeholder="t.filter"
        :aria-label="t.filter"
      />
      <template v-if="info.can.edit">
        <button @click="dialog = 'import'">
          <Import />
          {{ t.import }}
        </button>
        <button class="primary" @click="dialog = 'new'">
          <Plus />
          {{ t.newFlow }}
        </button>
      </template>
    </div>

    <div v-if="shown.length" class="card">
      <table>
        <thead>
          <tr>
            <th>{{ t.flow }}</th>
            <th class="optional">{{ t.schedule }}</th>
            <th>{{ t.lastRun }}</th>
            <th class="optional">{{ t.recentRuns }}</th>
            <th>
              <span class="visually-hidden">{{ t.run }}</span>
            </th>
          </tr>
        </thead>
        <tbody>
          <tr
            v-for="{ file, name, jobs, problems, schedule, timezone: zone, next, paused, runs } in shown"
            :key="file"
            class="linked"
            @click="router.push(flowHome({ file, schedule, problems }, runs))"
          >
            <td>
              <div class="row wrap">
                <RouterLink :to="flowHome({ file, schedule, problems }, runs)" class="title-link" @click.stop>
                  {{ name || file }}
                </RouterLink>
                <span v-if="problems.length" class="badge tone-warn" :title="problems[0]?.message">
                  <TriangleAlert />
                  {{ t.problems(problems.length) }}
                </span>
              </div>
              <small>
                <template v-if="jobs || !problems.length">
                  <span class="optional">{{ file }} ·</span>
                  {{ t.jobCount(jobs) }}
                </template>
              </small>
            </td>
            <td class="optional">
              <template v-if="schedule">
                {{ scheduleInWords(schedule) }}
                <small :title="next && zoned(next, zone ?? 'UTC')">
                  {{ zone ?? 'UTC' }}
                  <template v-if="paused">· {{ t.paused }}</template>
                  <template v-else-if="problems.length">· {{ t.cannotStart }}</template>
                  <template v-else-if="next && info.schedules">· {{ t.nextIs(relative(next)) }}</template>
                </small>
              </template>
              <span v-else class="muted">{{ t.onDemand }}</span>
            </td>
            <td>
              <RouterLink
                v-if="runs[0]"
                :to="runLink(runs[0].id)"
                class="row wrap"
                :title="whenOf(runs[0])"
                @click.stop
              >
                <StateBadge :state="runs[0].status" />
                <small class="nowrap">{{ relative(timeOf(runs[0])) }}</small>
              </RouterLink>
              <span v-else class="muted">{{ t.neverRun }}</span>
            </td>
            <td class="optional"><RunStrip :runs /></td>
            <td class="action" @click.stop>
              <button
                v-if="info.can.run"
                :aria-label="t.runNamed(name || file)"
                :disabled="problems.length > 0 || runs.some((run) => run.status === 'running')"
                @click="proposeRun(file, name || file)"
              >
                <Play />
                <span class="optional">{{ t.run }}</span>
              </button>
            </td>
          </tr>
        </tbody>
      </table>
    </div>
    <p v-else-if="flows?.length" class="muted">{{ t.noMatches }}</p>
    <EmptyState
      v-else-if="flows"
      class="card"
      :icon="Workflow"
      :title="t.noFlows"
      :text="info.can.edit ? t.noFlowsHint : undefined"
    />
    <LoadFailure v-else-if="error" :error @retry="refresh" />

    <NameDialog v-if="dialog === 'new'" :title="t.newFlow" :action="t.create" :create @close="dialog = undefined" />
    <ImportDialog v-if="dialog === 'import'" @close="dialog = undefined" />
  </div>
</template>

<style scoped>
.action {
  width: 0;
  cursor: default;
}
a.row {
  text-decoration: none;
}
</style>
