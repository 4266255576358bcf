<script setup lang="ts">
import { computed } from 'vue'
import { info } from '../api/info'
import type { Flow } from '../api/types'
import { scheduleInWords } from '../flows/cron'
import { t } from '../i18n'
import FormField from '../ui/FormField.vue'
import { zoned } from '../ui/time'
import { fieldsOf } from './fields'
import ParamsField from './ParamsField.vue'

const PRESETS = ['0 3 * * *', '0 * * * *', '*/15 * * * *', '0 9 * * 1-5', '0 0 1 * *']
const ZONES = ['UTC', ...Intl.supportedValuesOf('timeZone')]

const props = defineProps<{ flow: Flow; nextTimes: readonly string[] }>()
const emit = defineEmits<{ edit: [change: Partial<Flow>] }>()

const field = fieldsOf(
  () => props.flow,
  (change) => emit('edit', change),
)
const [description, schedule, timezone] = [field('description'), field('schedule'), field('timezone')]
const [onSuccess, onFailure] = [field('on_success'), field('on_failure')]
const concurrency = field('concurrency')
const params = field('params')
const name = computed({ get: () => props.flow.name, set: (typed) => emit('edit', { name: typed }) })
</script>

<template>
  <FormField :label="t.name"><input v-model="name" name="name" autocomplete="off" /></FormField>
  <FormField :label="t.schedule" :hint="flow.schedule ? scheduleInWords(flow.schedule) : t.scheduleHint">
    <input
      v-model="schedule"
      name="schedule"
      class="mono"
      list="schedules"
      :placeholder="t.example('0 3 * * *')"
      autocomplete="off"
    />
    <datalist id="schedules">
      <option v-for="preset in PRESETS" :key="preset" :value="preset">{{ scheduleInWords(preset) }}</option>
    </datalist>
  </FormField>
  <div class="row">
    <FormField :label="t.timezone">
      <input v-model.trim="timezone" name="timezone" list="zones" placeholder="UTC" autocomplete="off" />
      <datalist id="zones"><option v-for="zone in ZONES" :key="zone" :value="zone" /></datalist>
    </FormField>
    <FormField :label="t.concurrency">
      <input v-model="concurrency" name="concurrency" type="number" min="1" placeholder="5" />
    </FormField>
  </div>
  <div v-if="flow.schedule && nextTimes.length" class="field">
    <span class="caption">{{ t.nextRuns }}</span>
    <ul class="muted">
      <li v-for="time in nextTimes" :key="time">{{ zoned(time, flow.timezone ?? 'UTC') }}</li>
    </ul>
    <small v-if="!info.schedules" class="error">{{ t.schedulesOff }}</small>
  </div>
  <ParamsField v-model="params" />
  <FormField v-if="info.shell || flow.on_success" :label="t.onSuccess">
    <textarea v-model="onSuccess" name="on_success" class="mono" spellcheck="false" />
  </FormField>
  <FormField v-if="info.shell || flow.on_failure" :label="t.onFailure">
    <textarea v-model="onFailure" name="on_failure" class="mono" spellcheck="false" />
  </FormField>
  <FormField :label="t.description"><textarea v-model="description" name="description" /></FormField>
</template>
