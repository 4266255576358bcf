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
        <button v-if="placeOf?.(problem)" class="link" @click="$emit('show', problem)">
          <span class="clip">{{ placeOf(problem) }}:</span>
        </button>
        {{ problem.message }}
      </li>
      <li v-if="problems.length > MAX_SHOWN" class="muted">{{ t.andMore(problems.length - MAX_SHOWN) }}</li>
    </ul>
  </NoticeBar>
</template>

<style scoped>
.notice.problems {
  flex: none;
  align-items: start;
  padding-block: 10px;
  border-radius: 0;
  font-size: 13px;
}
.problems :deep(> svg) {
  margin-top: 2px;
}
</style>
