<script setup lang="ts">
import { X } from '@lucide/vue'
import { onBeforeUnmount, onMounted, ref, useId, useTemplateRef } from 'vue'
import { t } from '../i18n'
import IconButton from './IconButton.vue'
import NoticeBar from './NoticeBar.vue'
import { describe } from './toasts'

const props = defineProps<{
  title: string
  /** The label of the main button, and what it does. The dialog closes when that succeeds. */
  action?: string
  perform?: () => unknown
  dismissal?: string
  disabled?: boolean
  danger?: boolean
  wide?: boolean
  /** The main button has the focus at first, so that Enter agrees. */
  eager?: boolean
}>()
const emit = defineEmits<{ close: [] }>()

const titleId = useId()
const dialog = useTemplateRef('dialog')
const busy = ref(false)
const failure = ref('')

onMounted(() => dialog.value?.showModal())
// Closing, unlike removal, gives the focus back.
onBeforeUnmount(() => dialog.value?.close())

async function submit() {
  busy.value = true
  failure.value = ''
  try {
    await props.perform?.()
    emit('close')
  } catch (error) {
    failure.value = describe(error)
  } finally {
    busy.value = false
  }
}
</script>

<template>
  <dialog ref="dialog" :class="{ wide }" :aria-labelledby="titleId" @cancel.self.prevent="emit('close')">
    <form class="stack" @submit.prevent="submit">
      <h2 :id="titleId">{{ title }}</h2>
      <slot />
      <NoticeBar v-if="failure" tone="bad">{{ failure }}</NoticeBar>
      <footer v-if="action" class="row">
        <slot name="actions" />
        <button type="button" @click="emit('close')">{{ dismissal ?? t.cancel }}</button>
        <button type="submit" :class="danger ? 'danger' : 'primary'" :disabled="busy || disabled" :autofocus="eager">
          {{ action }}
        </button>
      </footer>
      <IconButton class="close" :icon="X" :label="t.close" @click="emit('close')" />
    </form>
  </dialog>
</template>

<style scoped>
dialog {
  width: min(480px, 94vw);
  padding: 22px;
  border: 1px solid var(--line);
  border-radius: 14px;
  background: var(--surface);
  color: inherit;
  box-shadow: var(--shadow);
}
dialog.wide {
  width: min(760px, 94vw);
}
dialog::backdrop {
  background: rgb(10 12 20 / 50%);
}
h2 {
  margin-right: 32px;
  font-size: 17px;
  overflow-wrap: anywhere;
}
footer {
  justify-content: end;
  margin-top: 4px;
}
.close {
  position: absolute;
  top: 16px;
  right: 16px;
}
</style>
