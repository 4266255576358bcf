<script setup lang="ts">
import { computed, ref } from 'vue'
import { api } from '../api/client'
import type { Flow } from '../api/types'
import { useResource } from '../api/useResource'
import { t } from '../i18n'
import ModalDialog from '../ui/ModalDialog.vue'
import NoticeBar from '../ui/NoticeBar.vue'
import { describe } from '../ui/toasts'

const props = defineProps<{ file: string; flow: Flow }>()
const exact = ref(false)
const generate = () => api.export(props.file, props.flow, exact.value)
const { data, error } = useResource(generate, [exact])
// The server chooses it, since Digdag refuses many a name that a flow may have.
const name = computed(() => data.value?.file ?? '.dig')

async function download() {
  const link = document.createElement('a')
  link.href = URL.createObjectURL(new Blob([(await generate()).dig], { type: 'application/octet-stream' }))
  link.download = name.value
  link.click()
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000)
}
</script>

<template>
  <ModalDialog
    wide
    :title="t.exportDig"
    :action="t.downloadNamed(name)"
    :perform="download"
    :disabled="!data || !!error"
  >
    <div>
      <label class="row">
        <input v-model="exact" type="checkbox" />
        {{ t.exact }}
      </label>
      <small>{{ exact ? t.exactHint : t.stagesHint }}</small>
    </div>
    <NoticeBar v-if="error" tone="bad">{{ describe(error) }}</NoticeBar>
    <template v-else>
      <pre tabindex="0" :aria-label="name">{{ data?.dig }}</pre>
      <NoticeBar v-if="data?.warnings.length" tone="warn">{{ data.warnings.join('\n') }}</NoticeBar>
    </template>
  </ModalDialog>
</template>

<style scoped>
pre {
  height: 44vh;
}
</style>
