<script setup lang="ts">
import { ArrowDown, Download } from '@lucide/vue'
import { nextTick, onMounted, onUnmounted, useTemplateRef, watch } from 'vue'
import { url } from '../api/client'
import { t } from '../i18n'
import { language } from '../ui/preferences'
import { clock } from '../ui/time'
import { attempt } from '../ui/toasts'
import { plainText } from './plainText'
import type { LiveRun } from './useRun'

const props = defineProps<{ live: LiveRun; task: number | undefined }>()
defineEmits<{ select: [index: number] }>()
const { log } = props.live
const scroller = useTemplateRef('scroller')

function keepUp() {
  if (log.following) scroller.value?.scrollTo({ top: scroller.value.scrollHeight })
}
watch([() => log.lines, () => log.following], keepUp, { flush: 'post' })
const resizes = new ResizeObserver(keepUp)
onMounted(() => {
  if (scroller.value) resizes.observe(scroller.value)
})
onUnmounted(() => resizes.disconnect())

// Only scrolling up leaves the end: a scroll event may arrive after more lines have.
let lastTop = 0
function onScroll() {
  if (!scroller.value) return
  const { scrollTop, scrollHeight, clientHeight } = scroller.value
  if (scrollHeight - scrollTop - clientHeight < 24) log.following = true
  else if (scrollTop < lastTop) log.following = false
  lastTop = scrollTop
}

async function loadEarlier() {
  log.following = false
  const height = scroller.value?.scrollHeight ?? 0
  await props.live.loadEarlier()
  await nextTick()
  scroller.value?.scrollTo({ top: scroller.value.scrollHeight - height })
}
</script>

<template>
  <div class="screen log">
    <div class="row head">
      <h2 class="caption">{{ task === undefined ? t.wholeLog : t.log }}</h2>
      <small v-if="task === undefined" class="clip">{{ t.wholeLogHint }}</small>
      <a class="row push nowrap" :href="url(`runs/${live.id}/log.txt`, { task })" download>
        <Download />
        {{ t.download }}
      </a>
    </div>
    <div
      ref="scroller"
      class="lines mono"
      role="log"
      aria-live="off"
      tabindex="0"
      :aria-label="t.log"
      @scroll.passive="onScroll"
    >
      <button v-if="log.earlier" class="link" @click="attempt(loadEarlier)">{{ t.earlierLines }}</button>
      <div
        v-for="line in log.lines"
        :key="line.n"
        v-memo="[language]"
        class="line"
        :class="[line.level.toLowerCase(), { engine: !line.stream }]"
      >
        <time :datetime="line.time">{{ clock(line.time) }}</time>
        <span v-if="task === undefined" class="task">
          <button
            v-if="line.task >= 0"
            class="link mono"
            tabindex="-1"
            :title="line.name"
            @click="$emit('select', line.task)"
          >
            <span class="clip">{{ line.name }}</span>
          </button>
        </span>
        <span class="text">{{ plainText(line.text) }}</span>
      </div>
      <p v-if="!log.lines.length" class="muted">{{ t.noLog }}</p>
    </div>
    <button v-if="!log.following" class="latest" @click="log.following = true">
      <ArrowDown />
      {{ t.toLatest }}
    </button>
  </div>
</template>

<style scoped>
.log {
  position: relative;
  min-height: 48px;
}
.head {
  padding: 10px 20px 6px;
  font-size: 12.5px;
}
.head h2 {
  flex: none;
}
.lines {
  flex: 1;
  padding: 2px 20px 12px;
  overflow: auto;
  outline-offset: -2px;
  contain: strict;
}
.line {
  display: flex;
  gap: 14px;
}
time {
  flex: none;
  color: var(--muted);
  user-select: none;
}
.task {
  flex: none;
  display: flex;
  align-items: start;
  width: 20ch;
}
.text {
  min-width: 0;
  overflow-wrap: anywhere;
  white-space: pre-wrap;
}
.engine {
  color: var(--muted);
}
.line.warn {
  color: var(--warn);
}
.line.error {
  color: var(--bad);
}
.latest {
  position: absolute;
  right: 28px;
  bottom: 14px;
  box-shadow: var(--shadow);
}
@media (max-width: 860px) {
  .log {
    min-height: 200px;
  }
  .task {
    width: 8ch;
  }
}
</style>
