<script setup lang="ts">
import { computed, ref, shallowRef } from 'vue'
import { api, failedWith } from '../api/client'
import { useResource } from '../api/useResource'
import { zoneOf } from '../flows/zones'
import { t } from '../i18n'
import { useOpenRun } from '../links'
import ModalDialog from '../ui/ModalDialog.vue'
import NoticeBar from '../ui/NoticeBar.vue'
import { zoned } from '../ui/time'
import { describe } from '../ui/toasts'
import type { Proposal } from './launch'
import OvertakenChoice from './OvertakenChoice.vue'
import PlanList from './PlanList.vue'

const props = defineProps<{ proposal: Proposal }>()
const openRun = useOpenRun()

/** The finished jobs whose files another run may have overwritten, and those of earlier refusals, to be redone. */
const overtaken = shallowRef<readonly string[]>([])
const redone = shallowRef<readonly string[]>([])
// Neither is chosen at first: one may send something twice, and the other may send the wrong file.
const choice = ref<'redo' | 'trust'>()
const launch = computed(() => {
  const redo = choice.value === 'redo' ? [...redone.value, ...overtaken.value] : redone.value
  return props.proposal.launch({ redo, trust: choice.value === 'trust' })
})

// Jobs that follow the redone ones may need other finished jobs' files, and then there is a new refusal.
function noteRefusal(error: unknown) {
  if (!failedWith(error, 'overtaken')) throw error
  if (choice.value === 'redo') redone.value = [...redone.value, ...overtaken.value]
  overtaken.value = error.failure.jobs ?? []
  choice.value = undefined
}

const { data, error } = useResource(async () => {
  const asked = launch.value
  try {
    return { asked, plan: await api.plan(asked) }
  } catch (thrown) {
    if (asked === launch.value) noteRefusal(thrown)
    return undefined
  }
}, [launch])
const plan = computed(() => (data.value?.asked === launch.value ? data.value.plan : undefined))
const undecided = computed(() => overtaken.value.length > 0 && !choice.value)

// A plan may take long, as when inputs are large, so the run does not have to wait for it.
const perform = () =>
  openRun(api.launch(launch.value)).catch((thrown: unknown) => {
    noteRefusal(thrown)
    throw new Error(t.overtakenChoose)
  })
</script>

<template>
  <ModalDialog wide eager :title="proposal.title" :action="proposal.action" :disabled="undecided || !!error" :perform>
    <p v-if="proposal.hint" class="muted">{{ proposal.hint }}</p>
    <dl v-if="proposal.scheduled || Object.keys(proposal.params ?? {}).length" class="facts">
      <template v-if="proposal.scheduled">
        <dt>{{ t.scheduledFor }}</dt>
        <dd>{{ zoned(proposal.scheduled, zoneOf(proposal.file)) }}</dd>
      </template>
      <template v-for="(value, name) in proposal.params" :key="name">
        <dt class="mono">{{ name }}</dt>
        <dd class="mono">{{ value }}</dd>
      </template>
    </dl>
    <OvertakenChoice v-if="overtaken.length" v-model="choice" :jobs="overtaken" />
    <NoticeBar v-if="error" tone="bad">{{ describe(error) }}</NoticeBar>
    <PlanList v-else-if="!undecided" :plan />
  </ModalDialog>
</template>
