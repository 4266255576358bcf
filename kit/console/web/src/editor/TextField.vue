<script setup lang="ts">
// Puts each keystroke in the draft, and meanwhile shows the text as it was typed, not as the draft has tidied it.
import { computed, nextTick, onScopeDispose, ref, watch, watchEffect } from 'vue'
import FormField from '../ui/FormField.vue'
import { rowsFor } from './fields'
import { mistakes, resets } from './typing'

defineOptions({ inheritAttrs: false })
const props = defineProps<{
  modelValue: string
  label: string
  hint?: string
  /** Says what is wrong with a text that the draft cannot take. */
  check?: (text: string) => string | undefined
  multiline?: boolean
  /** The label is only for screen readers. */
  bare?: boolean
}>()
const emit = defineEmits<{ 'update:modelValue': [text: string] }>()

const id = Symbol()
const typed = ref<string>()
const mistake = ref<string>()
const shown = computed(() => typed.value ?? props.modelValue)
// An input would drop line breaks. The text area stays once they have gone, or it would lose the focus.
const hadLines = ref(false)
watchEffect(() => (hadLines.value ||= props.modelValue.includes('\n')))
let committing = false

async function onInput({ target }: Event) {
  typed.value = (target as HTMLInputElement).value
  mistake.value = props.check?.(typed.value)
  if (mistake.value) return
  committing = true
  emit('update:modelValue', typed.value)
  await nextTick()
  committing = false
}

const showDraft = () => (typed.value = mistake.value = undefined)
watch([() => props.modelValue, resets], () => committing || showDraft())
watchEffect(() => (mistake.value ? mistakes.set(id, `${props.label}: ${mistake.value}`) : mistakes.delete(id)), {
  flush: 'sync',
})
onScopeDispose(() => mistakes.delete(id))
</script>

<template>
  <FormField :label :hint :bare :error="mistake" :class="{ empty: !shown && !bare }">
    <component
      :is="multiline || hadLines ? 'textarea' : 'input'"
      autocomplete="off"
      spellcheck="false"
      :rows="rowsFor(shown)"
      v-bind="$attrs"
      :value="shown"
      :aria-label="bare ? label : undefined"
      :aria-invalid="!!mistake"
      @input="onInput"
      @blur="mistake || showDraft()"
    />
    <slot />
  </FormField>
</template>
