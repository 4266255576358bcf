<script setup lang="ts">
import { t } from '../i18n'

const MAX_JOBS = 100

defineProps<{ jobs: readonly string[] }>()
const choice = defineModel<'redo' | 'trust'>()
</script>

<template>
  <h3>{{ t.overtaken }}</h3>
  <p>{{ t.overtakenWarning }}</p>
  <ul>
    <li v-for="job in jobs.slice(0, MAX_JOBS)" :key="job">{{ job }}</li>
    <li v-if="jobs.length > MAX_JOBS" class="muted">{{ t.andMore(jobs.length - MAX_JOBS) }}</li>
  </ul>
  <label v-for="(words, value) in t.overtakenChoices" :key="value" class="row">
    <input v-model="choice" type="radio" name="choice" :value />
    <span>
      {{ words.label }}
      <br />
      <small>{{ words.hint }}</small>
    </span>
  </label>
</template>

<style scoped>
h3 {
  margin: 0;
  color: var(--warn);
  font-size: 14px;
}
ul {
  max-height: 25vh;
  padding-left: 20px;
  overflow: auto;
  font-weight: 600;
  list-style: disc;
  overflow-wrap: anywhere;
}
</style>
