<script setup lang="ts">
import { reactive } from 'vue'
import type { Params } from '../api/types'
import { t } from '../i18n'
import FormField from '../ui/FormField.vue'
import ModalDialog from '../ui/ModalDialog.vue'
import { rowsFor } from './fields'

const props = defineProps<{ defaults: Params; start: (params: Params) => Promise<void> }>()
const values = reactive({ ...props.defaults })
const changed = () =>
  Object.fromEntries(Object.entries(values).filter(([name, value]) => value !== props.defaults[name]))
</script>

<template>
  <ModalDialog :title="t.runWithParams" :action="t.run" :perform="() => start(changed())">
    <FormField v-for="(_, name) in defaults" :key="name" :label="name">
      <textarea v-model="values[name]" :name class="mono" :rows="rowsFor(values[name] ?? '')" spellcheck="false" />
    </FormField>
    <small>{{ t.runWithParamsHint }}</small>
  </ModalDialog>
</template>
