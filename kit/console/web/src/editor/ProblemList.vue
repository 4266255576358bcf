<script setup lang="ts">
import type { Problem } from '../api/types'
import { t } from '../i18n'
import NoticeBar from '../ui/NoticeBar.vue'

const MAX_SHOWN = 50

defineProps<{ problems: readonly Problem[]; placeOf?: (problem: Problem) => string | undefined }>()
defineEmits<{ show: [problem: Problem] }>()
</script>

<template>
  <NoticeBar v-if="problems.length" tone="warn" class="problems">
    <ul class="stack tight" :aria-label="t.problems(problems.length)">
      <li v-for="(problem, i) in problems.slice(0, MAX_SHOWN)" :key="i">
        {{ problem.message }}
        <button v-if="placeOf?.(problem)" class="link" @click="$emit('show', problem)">
          <span class="clip">{{ placeOf(problem) }}</span>
        </button>
      </li>
      <li v-if="problems.length > MAX_SHOWN" class="muted">{{ t.andMore(problems.length - MAX_SHOWN) }}</li>
    </ul>
  </NoticeBar>
</template>

<style scoped>
.problems {
  font-size: 13px;
}
</style>
