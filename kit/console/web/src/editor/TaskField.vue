<script setup lang="ts">
// One field of a registered Go task type.
import { computed } from 'vue'
import type { Field } from '../api/types'
import { t } from '../i18n'
import ChoiceField from './ChoiceField.vue'
import { inputOf, textOf, valueOf } from './fields'
import TextField from './TextField.vue'

const EXAMPLES: Partial<Record<string, string>> = {
  date: 'YYYY-MM-DD',
  time: 'YYYY-MM-DDThh:mm:ssZ',
  duration: '10m',
  json: '{}',
}

const props = defineProps<{ field: Field }>()
const value = defineModel<unknown>()
const input = computed(() => inputOf(props.field))
const text = computed({
  get: () => textOf(props.field, value.value),
  set: (typed) => (value.value = valueOf(props.field, typed)),
})
const label = computed(() => (props.field.required ? t.required(props.field.name) : props.field.name))
const hint = computed(() => [props.field.help, t.fieldHints[input.value]].filter(Boolean).join(' · '))
const multiline = computed(() => input.value === 'list' || input.value === 'json')
</script>

<template>
  <ChoiceField
    v-if="input === 'bool'"
    v-model="text"
    :name="field.name"
    :label
    :hint
    :unset="t.byDefault(field.default || 'false')"
    :choices="{ true: 'true', false: 'false' }"
  />
  <TextField
    v-else
    v-model="text"
    :name="field.name"
    :label
    :hint
    :multiline
    :class="{ mono: multiline }"
    :placeholder="field.default || EXAMPLES[input]"
    :aria-required="field.required"
  />
</template>
