<script setup lang="ts">
import { CalendarX } from '@lucide/vue'
import { computed, ref, shallowRef, useTemplateRef, watch } from 'vue'
import { useRoute, useRouter } from 'vue-router'
import { api } from '../api/client'
import MakeUpButton from '../flows/MakeUpButton.vue'
import { t } from '../i18n'
import { runLink, useNumberQuery, useQuery } from '../links'
import DrawerPane from '../ui/DrawerPane.vue'
import EmptyState from '../ui/EmptyState.vue'
import LoadFailure from '../ui/LoadFailure.vue'
import ShareBar from '../ui/ShareBar.vue'
import TabLinks from '../ui/TabLinks.vue'
import { useTitle } from '../ui/useTitle'
import { missedBecause } from './cause'
import CountLinks from './CountLinks.vue'
import GroupDetails from './GroupDetails.vue'
import LogView from './LogView.vue'
import { numberOf } from './number'
import RunGraph from './RunGraph.vue'
import RunHeader from './RunHeader.vue'
import RunNotices from './RunNotices.vue'
import RunTimeline from './RunTimeline.vue'
import { countsOf, sharesOf } from './states'
import TaskDetails from './TaskDetails.vue'
import { useRun } from './useRun'

const props = defineProps<{ id: number }>()

const route = useRoute()
const router = useRouter()
const [tab, type, task] = [useQuery('tab'), useQuery('type'), useNumberQuery('task')]
const live = useRun(props.id, () => task.value)
const { run, error } = live
const group = computed(() => live.groups.value.find((one) => one.type === type.value))
const grouped = ref(false)
const opened = shallowRef<ReadonlySet<string>>(new Set())
const details = useTemplateRef('details')
useTitle(() =>
  run.value ? `${t.states[run.value.status]} · ${run.value.name} ${numberOf(run.value)}`.trim() : t.runNoun,
)

let chosen = task.value !== undefined || type.value !== ''
function select(choice: { task?: string; type?: string }) {
  chosen = true
  void router.replace({ query: { ...route.query, task: undefined, line: undefined, ...choice } })
}
const selectTask = (index?: number) => select({ task: index?.toString() })

async function firstFailure() {
  const tasks = live.huge.value
    ? (await api.tasks(props.id, { state: 'failed', order: 'start', offset: 0, limit: 100 })).tasks
    : [...live.tasks.values()]
  return tasks.find(({ state, allowed, joins }) => state === 'failed' && !allowed && !joins)
}

// The first failure is shown unasked, unless the user is looking at something else.
const undecided = () => !chosen && tab.value !== 'log' && route.path === runLink(props.id)
watch(
  () => (run.value?.counts.failed ? run.value.revision : undefined),
  async () => {
    const failed = undecided() ? await firstFailure().catch(() => undefined) : undefined
    if (failed && undecided()) selectTask(failed.index)
  },
)
</script>

<template>
  <div v-if="run" class="screen">
    <header :class="{ bare: run.status === 'missed' }">
      <RunHeader :run />
      <div v-if="run.status !== 'missed'" class="row wrap">
        <TabLinks
          :tabs="[
            ['', t.graph],
            ['timeline', t.timeline],
            ['log', t.log],
          ]"
          :current="tab"
        />
        <CountLinks class="push" :counts="countsOf(run)" />
        <ShareBar class="progress optional" :shares="sharesOf(countsOf(run))" />
      </div>
    </header>
    <EmptyState v-if="run.status === 'missed'" :icon="CalendarX" :title="t.missedRun" :text="missedBecause(run)">
      <MakeUpButton :missed="run" />
    </EmptyState>
    <template v-else>
      <RunNotices :run />
      <RunTimeline v-if="tab === 'timeline'" :live :run :selected="task" @select="selectTask" />
      <RunGraph
        v-else-if="tab !== 'log'"
        v-model:grouped="grouped"
        v-model:opened="opened"
        :live
        :run
        :task
        :type
        @select="select"
        @open="details?.focus()"
      />
      <DrawerPane :full="tab === 'log'">
        <aside v-if="task !== undefined || group" ref="details" tabindex="-1" :aria-label="t.details">
          <TaskDetails
            v-if="task !== undefined"
            :key="task"
            v-model:opened="opened"
            :live
            :run
            :index="task"
            @select="selectTask"
          />
          <GroupDetails v-else-if="group" :run :group />
        </aside>
        <LogView :id :log="live.log" :task @select="selectTask" />
      </DrawerPane>
    </template>
  </div>
  <LoadFailure v-else-if="error" :error @retry="live.open" />
</template>

<style scoped>
header.bare {
  padding-bottom: 10px;
}
.progress {
  width: 140px;
}
aside {
  flex: none;
  width: clamp(400px, 40vw, 640px);
  padding: 8px 12px 16px 20px;
  overflow: auto;
  border-right: 1px solid var(--line);
  outline-offset: -2px;
}
@media (max-width: 860px) {
  aside {
    width: auto;
  }
}
</style>
