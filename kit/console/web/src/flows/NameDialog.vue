<script setup lang="ts">
// Asks for a new flow's name and file, has it made, and opens it.
import { computed, ref, watch } from 'vue'
import { useRouter } from 'vue-router'
import { t } from '../i18n'
import { flowLink } from '../links'
import FormField from '../ui/FormField.vue'
import ModalDialog from '../ui/ModalDialog.vue'
import { extensionOf, fileFor } from './fileNames'

const props = defineProps<{
  title: string
  action: string
  create: (file: string, name: string) => Promise<unknown>
  suggestion?: string
  /** A file whose format the new one should have. */
  like?: string
  disabled?: boolean
}>()

const router = useRouter()
const extension = extensionOf(props.like ?? '.yaml')
const name = ref(props.suggestion ?? '')
const typedFile = ref('')
const suggestedFile = computed(() => fileFor(name.value, extension))
watch(
  () => props.suggestion,
  (suggested, before) => {
    if (name.value === '' || name.value === before) name.value = suggested ?? ''
  },
)

async function perform() {
  const wanted = typedFile.value || suggestedFile.value
  const file = extensionOf(wanted) ? wanted : wanted + extension
  await props.create(file, name.value)
  await router.push(flowLink(file))
}
</script>

<template>
  <ModalDialog :title :action :perform :disabled>
    <slot name="first" />
    <FormField :label="t.name"><input v-model.trim="name" name="name" required autocomplete="off" /></FormField>
    <FormField :label="t.file">
      <input v-model.trim="typedFile" name="file" class="mono" :placeholder="suggestedFile" autocomplete="off" />
    </FormField>
    <slot />
  </ModalDialog>
</template>
