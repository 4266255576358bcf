<script setup lang="ts">
import { computed, ref, watch } from 'vue'
import { api, failedWith } from '../api/client'
import { useResource } from '../api/useResource'
import { t } from '../i18n'
import FormField from '../ui/FormField.vue'
import NoticeBar from '../ui/NoticeBar.vue'
import { describe } from '../ui/toasts'
import { stemOf } from './fileNames'
import NameDialog from './NameDialog.vue'

const source = ref('')
const suggestion = ref('')
const undecodable = ref(false)
const modules = ref<string[]>([])
const module = ref<string>()

watch(source, () => {
  modules.value = []
  module.value = undefined
})

const convert = (name: string) => api.import(source.value, name, module.value)
const { data: preview, error } = useResource(
  async () => {
    if (source.value.trim() === '') return undefined
    try {
      return await convert('preview')
    } catch (thrown) {
      if (!failedWith(thrown, 'choose_module')) throw thrown
      modules.value = thrown.failure.modules ?? []
      module.value = modules.value[0]
      return undefined
    }
  },
  [source, module],
  200,
)
const found = computed(() => (error.value ? undefined : preview.value?.flow))
const problems = computed(() => preview.value?.problems.map(({ message }) => message) ?? [])

async function read({ target }: Event) {
  const file = (target as HTMLInputElement).files?.[0]
  if (!file) return
  try {
    source.value = new TextDecoder('utf-8', { fatal: true }).decode(await file.arrayBuffer())
    undecodable.value = false
  } catch {
    source.value = ''
    undecodable.value = true
  }
  suggestion.value = stemOf(file.name)
}

const create = async (file: string, name: string) => api.save(file, { flow: (await convert(name)).flow })
</script>

<template>
  <NameDialog :title="t.importFlow" :action="t.import" :suggestion :create :disabled="!found">
    <template #first>
      <FormField :label="t.importFile"><input type="file" accept=".json,.yaml,.yml,.txt" @change="read" /></FormField>
      <FormField :label="t.importPaste">
        <textarea
          v-model="source"
          name="source"
          class="mono"
          placeholder='[["START", "a"], ["a", "b"]]'
          spellcheck="false"
        />
      </FormField>
      <FormField v-if="modules.length" :label="t.module">
        <select v-model="module" name="module">
          <option v-for="name in modules" :key="name">{{ name }}</option>
        </select>
      </FormField>
      <NoticeBar v-if="undecodable && !source" tone="bad">{{ t.notUtf8 }}</NoticeBar>
      <NoticeBar v-else-if="error" tone="bad">{{ describe(error) }}</NoticeBar>
      <NoticeBar v-else-if="found" :tone="problems.length ? 'warn' : 'good'">
        {{ [t.importFound(found.jobs.length), ...problems].join('\n') }}
      </NoticeBar>
    </template>
  </NameDialog>
</template>

<style scoped>
textarea {
  height: 84px;
  field-sizing: fixed;
}
</style>
