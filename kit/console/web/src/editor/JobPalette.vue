<script setup lang="ts">
import { computed, ref, shallowRef } from 'vue'
import { info } from '../api/info'
import type { FlowSummary, Job } from '../api/types'
import GraphBox from '../graph/GraphBox.vue'
import { t } from '../i18n'
import { matcher } from '../ui/text'
import { jobLook } from './jobLook'

const props = defineProps<{ flows: readonly FlowSummary[] }>()
/** A job that was dragged comes with where it was let go. */
const emit = defineEmits<{ add: [job: Job, at?: PointerEvent] }>()

const query = ref('')
const all = computed(() => [
  {
    title: t.command,
    items: info.shell
      ? [
          { label: t.shellCommand, help: t.shellHelp, job: { name: t.newJob } },
          { label: t.waitJob, help: t.waitHint, job: { name: t.newWait, wait: { sh: '' } } },
        ]
      : [],
  },
  {
    title: t.goTasks,
    items: info.taskTypes.map(({ name, help }) => ({
      label: name,
      help,
      job: { name: name.slice(name.lastIndexOf('.') + 1), task: name },
    })),
  },
  {
    title: t.otherFlows,
    items: props.flows.map(({ name, file }) => ({
      label: name || file,
      help: file,
      job: { name: name || file, flow: file },
    })),
  },
])
const sections = computed(() => {
  const accepts = matcher(query.value)
  return all.value
    .map(({ title, items }) => ({ title, items: items.filter((item) => accepts(item.label)) }))
    .filter(({ items }) => items.length > 0)
})
const long = computed(() => info.taskTypes.length + props.flows.length > 10)

// Pointer events, unlike HTML drag and drop, also work by touch.
const carried = shallowRef<{ job: Job; at: PointerEvent }>()
let pressed: PointerEvent | undefined
let dropped = false

function press(event: PointerEvent) {
  ;(event.currentTarget as Element).setPointerCapture(event.pointerId)
  pressed = event
  dropped = false
}

function carry(job: Job, at: PointerEvent) {
  if (pressed && Math.hypot(at.clientX - pressed.clientX, at.clientY - pressed.clientY) > 6) carried.value = { job, at }
}

function release(at?: PointerEvent) {
  dropped = carried.value !== undefined
  if (carried.value && at) emit('add', carried.value.job, at)
  carried.value = pressed = undefined
}

function click(job: Job, event: MouseEvent) {
  const byKeyboard = event.detail === 0
  if (byKeyboard || !dropped) emit('add', job)
}
</script>

<template>
  <aside class="palette stack" :aria-label="t.addJob">
    <div class="field">
      <h2>{{ t.addJob }}</h2>
      <small>{{ t.paletteHint }}</small>
    </div>
    <input v-if="long" v-model="query" type="search" :placeholder="t.filter" :aria-label="t.filter" />
    <section v-for="{ title, items } in sections" :key="title" class="stack tight">
      <h3 class="caption muted">{{ title }}</h3>
      <button
        v-for="{ label, help, job } in items"
        :key="label + help"
        :class="`tone-${jobLook(job).tone}`"
        :title="help ? `${label}\n${help}` : label"
        @pointerdown.left="press"
        @pointermove="carry(job, $event)"
        @pointerup="release"
        @pointercancel="release()"
        @click="click(job, $event)"
      >
        <component :is="jobLook(job).icon" />
        <span class="clip">{{ label }}</span>
      </button>
    </section>
    <GraphBox
      v-if="carried"
      class="ghost"
      :style="{ left: `${carried.at.clientX}px`, top: `${carried.at.clientY}px` }"
      :look="jobLook(carried.job)"
    />
  </aside>
</template>

<style scoped>
.palette {
  flex: none;
  width: 208px;
  padding: 16px 14px;
  overflow: auto;
  border-right: 1px solid var(--line);
  background: var(--surface);
}
button {
  justify-content: start;
  gap: 8px;
  padding-inline: 10px;
  border-color: var(--line);
  font-weight: 400;
  cursor: grab;
  touch-action: pan-y;
}
button svg {
  color: var(--tone);
}
.ghost {
  position: fixed;
  z-index: 30;
  translate: -50% -50%;
  opacity: 0.85;
  pointer-events: none;
}
@media (max-width: 860px) {
  .palette,
  section.stack {
    display: flex;
    align-items: center;
    width: auto;
  }
  .palette {
    gap: 6px;
    padding: 8px;
    border-bottom: 1px solid var(--line);
  }
  section.stack {
    flex: none;
  }
  h3,
  input,
  .palette > div:first-child {
    display: none;
  }
  button {
    touch-action: pan-x;
  }
}
</style>
