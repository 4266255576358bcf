<script setup lang="ts">
// One field of a registered Go task type.
import { computed } from 'vue'
import type { Field } from '../api/types'
import { t } from '../i18n'
import FormField from '../ui/FormField.vue'
import { inputOf, textOf, valueOf } from './fields'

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
const placeholder = computed(() => props.field.default || EXAMPLES[input.value])
const hint = computed(() => [props.field.help, t.fieldHints[input.value]].filter(Boolean).join(' · '))
</script>

<template>
  <FormField :label="field.required ? t.required(field.name) : field.name" :hint>
    <select v-if="input === 'bool'" v-model="text" :name="field.name">
      <option value="">{{ t.byDefault(field.default || 'false') }}</option>
      <option v-for="choice in new Set(['true', 'false', text || 'true'])" :key="choice">{{ choice }}</option>
    </select>
    <textarea
      v-else-if="input === 'list' || input === 'json' || text.includes('\n')"
      v-model.lazy="text"
      :name="field.name"
      class="mono"
      :placeholder
      spellcheck="false"
    />
    <input
      v-else
      v-model.lazy="text"
      :name="field.name"
      :placeholder
      :aria-required="field.required"
      autocomplete="off"
      spellcheck="false"
    />
  </FormField>
</template>
