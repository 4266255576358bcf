<script setup lang="ts">
import { CalendarX } from '@lucide/vue'
import { computed, ref, useTemplateRef, watch } from 'vue'
import { useRoute, useRouter } from 'vue-router'
import { api } from '../api/client'
import MakeUpButton from '../flows/MakeUpButton.vue'
import { t } from '../i18n'
import { runLink, useQuery } from '../links'
import DrawerPane from '../ui/DrawerPane.vue'
import EmptyState from '../ui/EmptyState.vue'
import LoadFailure from '../ui/LoadFailure.vue'
import NoticeBar from '../ui/NoticeBar.vue'
import ShareBar from '../ui/ShareBar.vue'
import TabLinks from '../ui/TabLinks.vue'
import { useTitle } from '../ui/useTitle'
import CountLinks from './CountLinks.vue'
import GroupDetails from './GroupDetails.vue'
import LogView from './LogView.vue'
import { numberOf } from './number'
import RunGraph from './RunGraph.vue'
import RunHeader from './RunHeader.vue'
import RunTimeline from './RunTimeline.vue'
import { sharesOf } from './states'
import TaskDetails from './TaskDetails.vue'
import { useRun } from './useRun'

const props = defineProps<{ id: number }>()

const route = useRoute()
const router = useRouter()
const [tab, type, taskQuery] = [useQuery('tab'), useQuery('type'), useQuery('task')]
const task = computed(() => (/^\d+$/.test(taskQuery.value) ? Number(taskQuery.value) : undefined))
const live = useRun(props.id, () => task.value)
const { run, error } = live
const group = computed(() => live.groups.value.find((one) => one.type === type.value))
const grouped = ref(false)
const details = useTemplateRef('details')
useTitle(() =>
  run.value ? `${t.states[run.value.status]} · ${run.value.name} ${numberOf(run.value)}`.trim() : t.runNoun,
)

let chosen = task.value !== undefined || type.value !== ''
function select(choice: { task?: string; type?: string }) {
  chosen = true
  void router.replace({ query: { ...route.query, task: undefined, ...choice } })
}
const selectTask = (index?: number) => select({ task: index?.toString() })

async function firstFailure() {
  if (!live.huge.value) return [...live.tasks.values()].find(({ state }) => state === 'failed')
  return (await api.tasks(props.id, { state: 'failed', order: 'start', offset: 0, limit: 1 })).tasks[0]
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
        <CountLinks class="push" :counts="run.counts" />
        <ShareBar class="progress optional" :shares="sharesOf(run.counts)" />
      </div>
    </header>
    <EmptyState
      v-if="run.status === 'missed'"
      :icon="CalendarX"
      :title="t.missedRun"
      :text="t.missedBecause(run.error ?? '')"
    >
      <MakeUpButton :missed="run" />
    </EmptyState>
    <template v-else>
      <NoticeBar v-if="run.status === 'interrupted'" tone="warn">{{ t.interruptedHint }}</NoticeBar>
      <NoticeBar v-else-if="run.status === 'failed' && run.error && !run.counts.failed" tone="bad">
        {{ run.error }}
      </NoticeBar>
      <RunTimeline v-if="tab === 'timeline'" :live :run :selected="task" @select="selectTask" />
      <RunGraph
        v-else-if="tab !== 'log'"
        v-model:grouped="grouped"
        :live
        :task
        :type
        @select="select"
        @open="details?.focus()"
      />
      <DrawerPane :full="tab === 'log'">
        <aside v-if="task !== undefined || group" ref="details" tabindex="-1" :aria-label="t.details">
          <TaskDetails v-if="task !== undefined" :key="task" :live :run :index="task" @select="selectTask" />
          <GroupDetails v-else-if="group" :group />
        </aside>
        <LogView :live :task @select="selectTask" />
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
  width: 400px;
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
