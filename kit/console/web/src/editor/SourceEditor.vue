<script setup lang="ts">
import { computed, useTemplateRef } from 'vue'
import type { Problem } from '../api/types'
import { t } from '../i18n'
import { withLineEnds } from './lineEnds'
import ProblemList from './ProblemList.vue'

const LINE_HEIGHT = 20

const props = defineProps<{ file: string; problems: readonly Problem[]; editable: boolean }>()
const source = defineModel<string>({ required: true })
const typed = computed({
  get: () => source.value.replace(/\r\n?/g, '\n'),
  set: (value) => (source.value = withLineEnds(value, source.value)),
})
const text = useTemplateRef('text')
const gutter = useTemplateRef('gutter')
const lines = computed(() => typed.value.split('\n'))
const numbers = computed(() => lines.value.map((_, i) => i + 1).join('\n'))

const placeOf = ({ file, line }: Problem) => (line && (!file || file === props.file) ? t.lineNumber(line) : undefined)

function show({ line = 1 }: Problem) {
  const start = lines.value.slice(0, line - 1).reduce((sum, before) => sum + before.length + 1, 0)
  text.value?.focus()
  text.value?.setSelectionRange(start, start + (lines.value[line - 1]?.length ?? 0))
  text.value?.scrollTo({ top: (line - 5) * LINE_HEIGHT })
}
</script>

<template>
  <div class="split source" :style="{ '--line-height': `${LINE_HEIGHT}px` }">
    <pre ref="gutter" aria-hidden="true">{{ numbers }}</pre>
    <textarea
      ref="text"
      v-model="typed"
      class="mono"
      wrap="off"
      spellcheck="false"
      :aria-label="file"
      :readonly="!editable"
      @scroll="gutter?.scrollTo({ top: text?.scrollTop })"
    />
  </div>
  <ProblemList :problems :place-of @show="show" />
</template>

<style scoped>
.source {
  flex-direction: row;
}
pre,
textarea {
  max-height: none;
  padding: 14px 14px 40px;
  border: 0;
  border-radius: 0;
  line-height: var(--line-height);
}
pre {
  flex: none;
  min-width: 56px;
  overflow: hidden;
  color: var(--muted);
  text-align: right;
  user-select: none;
}
textarea {
  outline: none;
  resize: none;
  field-sizing: fixed;
}
</style>
