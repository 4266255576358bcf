<script setup lang="ts">
import { info } from '../api/info'
import type { DateVariable, Flow } from '../api/types'
import { scheduleInWords } from '../flows/cron'
import { t } from '../i18n'
import { zoned } from '../ui/time'
import ChoiceField from './ChoiceField.vue'
import { AMOUNT, COUNT, fieldsOf, LINES, TEXT, WORD } from './fields'
import FormSection from './FormSection.vue'
import PairsField from './PairsField.vue'
import TextField from './TextField.vue'

const PRESETS = ['0 3 * * *', '0 * * * *', '*/15 * * * *', '0 9 * * 1-5', '0 0 1 * *']
const ZONES = ['UTC', ...Intl.supportedValuesOf('timeZone')]
const NEW_DATE: DateVariable = { format: '%Y%m%d' }

const props = defineProps<{ flow: Flow; nextTimes: readonly string[] }>()
const emit = defineEmits<{ edit: [change: Partial<Flow>] }>()

const edit = (change: Partial<Flow>) => emit('edit', change)
const field = fieldsOf(() => props.flow, edit)
const dateField = (date: DateVariable, set: (date: DateVariable) => void) =>
  fieldsOf(
    () => date,
    (change) => set({ ...date, ...change }),
    'date.',
  )
const checkSchedule = (typed: string) => (typed.trim() && !info.can.run ? t.errors.scheduled : undefined)
</script>

<template>
  <TextField name="name" :label="t.name" :model-value="flow.name" @update:model-value="edit({ name: $event })" />
  <TextField
    v-bind="field('schedule', WORD)"
    class="mono"
    list="schedules"
    :placeholder="t.example('0 3 * * *')"
    :label="t.schedule"
    :hint="flow.schedule ? undefined : t.scheduleHint"
    :check="checkSchedule"
  >
    <datalist id="schedules">
      <option v-for="preset in PRESETS" :key="preset" :value="preset">{{ scheduleInWords(preset) }}</option>
    </datalist>
    <small v-if="flow.schedule">{{ scheduleInWords(flow.schedule) }}</small>
  </TextField>
  <div class="row fields">
    <TextField v-bind="field('timezone', WORD)" list="zones" placeholder="UTC" :label="t.timezone">
      <datalist id="zones"><option v-for="zone in ZONES" :key="zone" :value="zone" /></datalist>
    </TextField>
    <TextField v-bind="field('concurrency', COUNT)" inputmode="numeric" placeholder="5" :label="t.concurrency" />
  </div>
  <label v-if="flow.schedule || flow.paused" class="row" :class="{ empty: !flow.paused }">
    <input
      type="checkbox"
      name="paused"
      :checked="flow.paused"
      @change="edit({ paused: flow.paused ? undefined : true })"
    />
    {{ t.pausedField }}
  </label>
  <div v-if="flow.schedule && !flow.paused && nextTimes.length" class="field">
    <span class="caption">{{ t.nextRuns }}</span>
    <ul class="muted">
      <li v-for="time in nextTimes" :key="time">{{ zoned(time, flow.timezone ?? 'UTC') }}</li>
    </ul>
    <small v-if="!info.schedules" class="error">{{ t.schedulesOff }}</small>
  </div>
  <PairsField
    :model-value="flow.params"
    stem="PARAM_"
    fresh=""
    multiline
    :codec="TEXT"
    :label="t.params"
    :hint="t.paramsHint"
    @update:model-value="edit({ params: $event })"
  />
  <TextField
    v-if="info.shell || flow.on_success"
    v-bind="field('on_success', TEXT)"
    multiline
    class="mono"
    :label="t.onSuccess"
  />
  <TextField
    v-if="info.shell || flow.on_failure"
    v-bind="field('on_failure', TEXT)"
    multiline
    class="mono"
    :label="t.onFailure"
    :hint="t.onFailureHint"
  />
  <TextField v-bind="field('description', TEXT)" multiline spellcheck="true" :label="t.description" />

  <FormSection :title="t.sections.variables" :values="[flow.dates, flow.env_file, flow.secrets]">
    <PairsField
      v-slot="{ value, set }"
      :model-value="flow.dates"
      stem="DAY_"
      :fresh="NEW_DATE"
      :label="t.dates"
      :hint="t.datesHint"
      @update:model-value="edit({ dates: $event })"
    >
      <TextField v-bind="dateField(value, set)('format', TEXT)" bare class="mono" :label="t.dateFormat" />
      <TextField
        v-bind="dateField(value, set)('shift', WORD)"
        bare
        class="mono"
        placeholder="0d"
        :label="t.dateShift"
      />
    </PairsField>
    <TextField v-bind="field('env_file', LINES)" multiline class="mono" :label="t.envFiles" :hint="t.envFilesHint" />
    <TextField v-bind="field('secrets', LINES)" multiline class="mono" :label="t.secrets" :hint="t.secretsHint" />
  </FormSection>
  <FormSection
    :title="t.sections.timing"
    :values="[flow.catchup, flow.late_after, flow.keep, flow.grace, flow.hook_timeout]"
  >
    <TextField
      v-bind="field('catchup', WORD)"
      :placeholder="t.example('3d')"
      :label="t.catchup"
      :hint="t.catchupHint"
    />
    <TextField
      v-bind="field('late_after', WORD)"
      :placeholder="t.example('2h')"
      :label="t.lateAfter"
      :hint="t.lateAfterHint"
    />
    <TextField v-bind="field('keep', WORD)" :placeholder="t.example('30d')" :label="t.keep" :hint="t.keepHint" />
    <TextField v-bind="field('grace', WORD)" placeholder="3s" :label="t.grace" :hint="t.graceHint" />
    <TextField v-bind="field('hook_timeout', WORD)" placeholder="5m" :label="t.hookTimeout" />
  </FormSection>
  <FormSection :title="t.sections.more" :values="[flow.resources, flow.on_change, flow.shell]">
    <PairsField
      :model-value="flow.resources"
      stem="resource"
      :fresh="1"
      any-name
      :codec="AMOUNT"
      :label="t.resources"
      :hint="t.flowResourcesHint"
      @update:model-value="edit({ resources: $event })"
    />
    <ChoiceField
      v-bind="field('on_change', WORD)"
      :label="t.onChange"
      :unset="t.byDefault(t.onChanges.rebuild)"
      :choices="t.onChanges"
    />
    <TextField
      v-if="info.shell || flow.shell"
      v-bind="field('shell', WORD)"
      class="mono"
      :placeholder="t.example('/bin/sh -c')"
      :label="t.shell"
    />
  </FormSection>
</template>
