<script setup lang="ts">
import { ref } from 'vue'
import { t } from '../i18n'
import ModalDialog from '../ui/ModalDialog.vue'
import { overtaken, useResume, type Refusal } from './resume'

const MAX_JOBS = 100

const props = defineProps<{ refusal: Refusal }>()
const resume = useResume()
// Neither is chosen at first: one may send something twice, and the other may send the wrong file.
const choice = ref<'redo' | 'trust'>()

function perform() {
  const { id, redo, jobs } = props.refusal
  return choice.value === 'trust' ? resume(id, redo, true) : resume(id, [...redo, ...jobs])
}

// Jobs that follow the redone ones may need other finished jobs' files, and then a new refusal has replaced this one.
function close() {
  if (overtaken.value === props.refusal) overtaken.value = undefined
}
</script>

<template>
  <ModalDialog :title="t.overtaken" :action="t.resume" :disabled="!choice" :perform @close="close">
    <p>{{ t.overtakenWarning }}</p>
    <ul>
      <li v-for="job in refusal.jobs.slice(0, MAX_JOBS)" :key="job">{{ job }}</li>
      <li v-if="refusal.jobs.length > MAX_JOBS" class="muted">{{ t.andMore(refusal.jobs.length - MAX_JOBS) }}</li>
    </ul>
    <label v-for="(words, value) in t.overtakenChoices" :key="value" class="row">
      <input v-model="choice" type="radio" name="choice" :value />
      <span>
        {{ words.label }}
        <br />
        <small>{{ words.hint }}</small>
      </span>
    </label>
  </ModalDialog>
</template>

<style scoped>
ul {
  max-height: 25vh;
  padding-left: 20px;
  overflow: auto;
  font-weight: 600;
  list-style: disc;
  overflow-wrap: anywhere;
}
</style>
