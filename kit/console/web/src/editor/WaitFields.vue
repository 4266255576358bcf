<script setup lang="ts">
import type { Wait } from '../api/types'
import { t } from '../i18n'
import { fieldsOf, TEXT, WORD } from './fields'
import TextField from './TextField.vue'

const props = defineProps<{
  /** The job does nothing else, so it keeps the key while all is empty. */ only?: boolean
}>()
const wait = defineModel<Wait | undefined>({ required: true })

const field = fieldsOf<Partial<Wait>>(
  () => wait.value ?? {},
  (change) => {
    const { sh = '', ...timing } = { ...wait.value, ...change }
    wait.value = props.only || sh || Object.values(timing).some(Boolean) ? { sh, ...timing } : undefined
  },
  'wait.',
)
</script>

<template>
  <TextField
    v-bind="field('sh', TEXT)"
    multiline
    class="mono"
    :placeholder="t.example('test -s today.csv')"
    :label="t.waitUntil"
    :hint="t.waitHint"
  />
  <div class="row fields">
    <TextField v-bind="field('every', WORD)" placeholder="10s" :label="t.waitEvery" />
    <TextField v-bind="field('timeout', WORD)" placeholder="24h" :label="t.waitTimeout" />
  </div>
</template>
