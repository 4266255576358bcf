<script setup lang="ts">
import {
  Check,
  Copy,
  Download,
  Eye,
  Pause,
  Play,
  Save,
  SlidersHorizontal,
  StepForward,
  Trash2,
  TriangleAlert,
  Undo2,
} from '@lucide/vue'
import { computed, ref, shallowRef } from 'vue'
import { onBeforeRouteLeave, onBeforeRouteUpdate, RouterLink, useRouter, type NavigationGuard } from 'vue-router'
import { api } from '../api/client'
import { info } from '../api/info'
import { flowChanges, freshest, runChanges } from '../api/live'
import type { Params } from '../api/types'
import { useResource } from '../api/useResource'
import NameDialog from '../flows/NameDialog.vue'
import FlowGrid from '../grid/FlowGrid.vue'
import { t } from '../i18n'
import { runLink, useQuery } from '../links'
import { proposeResume, proposeRun } from '../runs/launch'
import { numberOf } from '../runs/number'
import RunHistory from '../runs/RunHistory.vue'
import StateBadge from '../runs/StateBadge.vue'
import { useResumable } from '../runs/useResumable'
import ActionMenu from '../ui/ActionMenu.vue'
import LoadFailure from '../ui/LoadFailure.vue'
import ModalDialog from '../ui/ModalDialog.vue'
import NoticeBar from '../ui/NoticeBar.vue'
import { MOD, useShortcuts, useWindowEvent } from '../ui/shortcuts'
import TabLinks from '../ui/TabLinks.vue'
import { attempt } from '../ui/toasts'
import { useTitle } from '../ui/useTitle'
import ExportDialog from './ExportDialog.vue'
import FlowEditor from './FlowEditor.vue'
import RunDialog from './RunDialog.vue'
import SourceEditor from './SourceEditor.vue'
import { useFlowFile } from './useFlowFile'

const props = defineProps<{ file: string }>()

const router = useRouter()
const open = useFlowFile(props.file)
const {
  file: loaded,
  error,
  edits,
  source,
  edited,
  graphEdited,
  sourceEdited,
  conflict,
  problems,
  nextTimes,
  save,
} = open
const flow = computed(() => edits.present.value.flow)
const title = computed(() => flow.value.name || props.file)
useTitle(() => (edited.value ? `● ${title.value}` : title.value))

const { data: flows } = useResource(api.flows, [flowChanges])
const otherFlows = computed(() => flows.value?.filter((other) => other.file !== props.file) ?? [])
const listed = computed(() => flows.value?.find((one) => one.file === props.file))
const includedBy = computed(() => listed.value?.includedBy ?? [])
/** The flow whose schedule starts this one's jobs, if the user could otherwise edit them but may not run any. */
const scheduledBy = computed(() => {
  if (!info.can.edit || info.can.run) return undefined
  return flows.value?.find(({ file, schedule }) => schedule && (file === props.file || includedBy.value.includes(file)))
    ?.file
})
const mayEdit = computed(() => info.can.edit && !scheduledBy.value)

const wantedTab = useQuery('tab')
const tab = computed(() => wantedTab.value || (loaded.value?.flow ? '' : 'source'))
const TABS = { grid: 'grid', '': 'editor', source: 'source', runs: 'runs' } as const
const tabs = computed(() =>
  Object.entries(TABS).flatMap(([name, label]) => (name || loaded.value?.flow ? [[name, t[label]] as const] : [])),
)
const dialog = ref<'copy' | 'export' | 'delete' | 'params' | 'revert'>()

const { data: recent } = useResource(() => api.runs({ flow: props.file, limit: 20 }), [runChanges])
const lastRun = computed(() => recent.value?.runs.map(freshest).find((run) => run.status !== 'missed'))
const resumable = useResumable(props.file, lastRun)

async function start(params?: Params) {
  await save()
  proposeRun(props.file, title.value, { params })
}

async function resume() {
  await save()
  if (resumable.value) proposeResume(resumable.value)
}

/** A copy is of the flow as it is shown, so it also rescues edits that can no longer be saved. */
async function copy(file: string, name: string) {
  const content = open.content()
  if (!edited.value && !conflict.value) await api.copy(props.file, file, name)
  else
    await api.save(
      file,
      'flow' in content ? { ...content, flow: { ...content.flow, name, schedule: undefined } } : content,
    )
  mayLeave = true
}

async function remove() {
  await api.remove(props.file, loaded.value?.revision ?? '')
  mayLeave = true
  await router.push('/flows')
}

useShortcuts({ 'mod+s': () => attempt(save), 'mod+enter': () => info.can.run && attempt(start) })

let mayLeave = false
const answerLeave = shallowRef<(leave: boolean) => void>()
const guard: NavigationGuard = async (to, from) => {
  if (to.path === from.path || mayLeave) return true
  if (!edited.value) return true
  return new Promise<boolean>((resolve) => (answerLeave.value = resolve)).finally(() => (answerLeave.value = undefined))
}
onBeforeRouteLeave(guard)
onBeforeRouteUpdate(guard)
useWindowEvent('beforeunload', (event) => {
  if (edited.value) event.preventDefault()
})
</script>

<template>
  <div v-if="loaded" class="screen">
    <header>
      <div class="row wrap">
        <h1 class="clip">{{ title }}</h1>
        <code v-if="title !== file" class="muted clip optional">{{ file }}</code>
        <span v-if="problems.length && (flow.jobs.length || !loaded.flow)" class="badge tone-warn">
          <TriangleAlert />
          {{ t.problems(problems.length) }}
        </span>
        <RouterLink v-if="listed?.paused" to="/schedules" class="badge tone-idle">
          <Pause />
          {{ t.paused }}
        </RouterLink>
        <RouterLink v-if="lastRun" :to="runLink(lastRun.id)" class="row" :title="t.lastRun">
          <StateBadge :state="lastRun.status">{{ numberOf(lastRun) }}</StateBadge>
        </RouterLink>
        <div class="row wrap push">
          <span v-if="!mayEdit" class="badge tone-idle">
            <Eye />
            {{ t.viewOnly }}
          </span>
          <button v-else :class="{ 'quiet muted': !edited }" :title="`${t.save} (${MOD}+S)`" @click="attempt(save)">
            <component :is="edited ? Save : Check" />
            {{ edited ? t.save : t.saved }}
          </button>
          <template v-if="info.can.run">
            <button v-if="resumable" :title="t.resumeHint" @click="attempt(resume)">
              <StepForward />
              {{ edited ? t.saveAndResume : t.resume }} {{ numberOf(resumable) }}
            </button>
            <button
              class="primary"
              :title="`${MOD}+Enter`"
              :disabled="lastRun?.status === 'running'"
              @click="attempt(start)"
            >
              <Play />
              {{ edited ? t.saveAndRun : t.run }}
            </button>
          </template>
          <ActionMenu>
            <button v-if="info.can.run && flow.params" @click="dialog = 'params'">
              <SlidersHorizontal />
              {{ t.runWithParams }}…
            </button>
            <button v-if="info.can.edit" @click="dialog = 'copy'">
              <Copy />
              {{ t.copyFlow }}…
            </button>
            <button :disabled="!loaded.flow || sourceEdited" @click="dialog = 'export'">
              <Download />
              {{ t.exportDig }}…
            </button>
            <button v-if="edited" @click="dialog = 'revert'">
              <Undo2 />
              {{ t.discard }}…
            </button>
            <button v-if="mayEdit" class="error" @click="dialog = 'delete'">
              <Trash2 />
              {{ t.deleteFlow }}…
            </button>
          </ActionMenu>
        </div>
      </div>
      <TabLinks :tabs :current="tab" />
    </header>

    <NoticeBar v-if="conflict" tone="warn">
      {{ error ? t.fileGone : edited ? t.fileChanged : t.fileOutdated }}
      <template v-if="info.can.edit" #actions>
        <button @click="dialog = 'copy'">{{ t.saveAsCopy }}</button>
        <button v-if="!error && edited" @click="dialog = 'revert'">{{ t.discard }}</button>
        <button v-else-if="!error" @click="attempt(open.revert)">{{ t.reload }}</button>
      </template>
    </NoticeBar>
    <NoticeBar v-else-if="scheduledBy" tone="accent">{{ t.scheduledBy(scheduledBy) }}</NoticeBar>
    <NoticeBar v-else-if="!loaded.flow" tone="accent">{{ t.textOnly }}</NoticeBar>
    <NoticeBar v-else-if="tab === 'source' ? graphEdited : !tab && sourceEdited" tone="accent">
      {{ t.saveOtherTab }}
    </NoticeBar>

    <SourceEditor
      v-if="tab === 'source'"
      v-model="source"
      :file
      :problems="graphEdited ? [] : problems"
      :editable="mayEdit && !graphEdited"
    />
    <FlowGrid v-else-if="tab === 'grid'" :file />
    <div v-else-if="tab === 'runs'" class="page stack"><RunHistory :flow="file" /></div>
    <FlowEditor v-else :other-flows :edits :problems :next-times :editable="mayEdit && !sourceEdited" />

    <NameDialog
      v-if="dialog === 'copy'"
      :title="t.copyFlow"
      :action="t.copy"
      :suggestion="t.copyOf(title)"
      :like="file"
      :create="copy"
      @close="dialog = undefined"
    >
      <small v-if="flow.schedule">{{ sourceEdited ? t.copyKeepsSchedule : t.copyHint }}</small>
    </NameDialog>
    <ExportDialog v-if="dialog === 'export'" :file :flow @close="dialog = undefined" />
    <RunDialog v-if="dialog === 'params'" :defaults="flow.params ?? {}" :start @close="dialog = undefined" />
    <ModalDialog
      v-if="dialog === 'delete'"
      danger
      :title="t.deleteFlow"
      :action="t.delete"
      :perform="remove"
      @close="dialog = undefined"
    >
      <p>{{ t.deleteWarning(file) }}</p>
      <NoticeBar v-if="includedBy.length" tone="warn">{{ t.includedWarning(includedBy.join(', ')) }}</NoticeBar>
    </ModalDialog>
    <ModalDialog
      v-if="dialog === 'revert'"
      danger
      :title="t.discard"
      :action="t.discard"
      :perform="open.revert"
      @close="dialog = undefined"
    >
      <p>{{ t.discardWarning(file) }}</p>
    </ModalDialog>
    <ModalDialog
      v-if="answerLeave"
      :title="t.unsaved"
      :action="t.save"
      :perform="() => save().then(() => answerLeave?.(true))"
      @close="answerLeave?.(false)"
    >
      <p>{{ t.unsavedWarning(title) }}</p>
      <template #actions>
        <button type="button" class="error" @click="answerLeave(true)">{{ t.discard }}</button>
        <span class="push" />
      </template>
    </ModalDialog>
  </div>
  <LoadFailure v-else-if="error" :error @retry="open.refresh" />
</template>
