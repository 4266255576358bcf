<script setup lang="ts">
import { ArrowDown, Download } from '@lucide/vue'
import { nextTick, onMounted, onUnmounted, useTemplateRef, watch } from 'vue'
import { url } from '../api/client'
import type { Line } from '../api/types'
import { t } from '../i18n'
import { useNumberQuery, useQuery } from '../links'
import { language } from '../ui/preferences'
import { clock } from '../ui/time'
import { attempt } from '../ui/toasts'
import LogSearch from './LogSearch.vue'
import { plainText, splitAt } from './plainText'
import type { Log } from './useLog'

const props = defineProps<{ id: number; log: Log; task: number | undefined }>()
defineEmits<{ select: [index: number] }>()
const { view } = props.log
const [find, marked] = [useQuery('find'), useNumberQuery('line')]
const scroller = useTemplateRef('scroller')
const rowOf = (n: number | undefined) => scroller.value?.querySelector<HTMLElement>(`[data-line="${n}"]`)
const textOf = (line: Line) => (line.note ? t.logNotes[line.note] : plainText(line.text))

// Only scrolling up leaves the end, and that may have happened since the last scroll event.
let lastTop = 0
function noteScroll() {
  if (!scroller.value) return
  const { scrollTop, scrollHeight, clientHeight } = scroller.value
  const below = scrollHeight - scrollTop - clientHeight
  if (scrollTop < lastTop && below > 1) view.following = false
  else if (scrollTop > lastTop && below < 24 && !view.later) view.following = true
  lastTop = scrollTop
}
props.log.beforeLines(noteScroll)

function keepUp() {
  if (view.following) scroller.value?.scrollTo({ top: scroller.value.scrollHeight })
  lastTop = scroller.value?.scrollTop ?? 0
}
watch([() => view.lines, () => view.following], keepUp, { flush: 'post' })
const resizes = new ResizeObserver(keepUp)
onMounted(() => {
  if (scroller.value) resizes.observe(scroller.value)
})
onUnmounted(() => resizes.disconnect())

/** The line next to those that are loaded stays where it is on the screen. */
async function load(side: 'earlier' | 'later') {
  const n = view.lines.at(side === 'earlier' ? 0 : -1)?.n
  const top = () => rowOf(n)?.getBoundingClientRect().top ?? 0
  const before = top()
  await props.log.load(side)
  await nextTick()
  scroller.value?.scrollBy({ top: top() - before })
  keepUp()
}

async function jump(n: number) {
  await props.log.showLine(n)
  await nextTick()
  const row = rowOf(n)
  if (row) scroller.value?.scrollTo({ top: row.offsetTop - scroller.value.clientHeight / 2 })
  keepUp()
}
watch(marked, (n) => n !== undefined && attempt(() => jump(n)), { immediate: true, flush: 'post' })

function toLatest() {
  marked.value = undefined
  return attempt(props.log.showLatest)
}
</script>

<template>
  <div class="screen log">
    <div class="row wrap head">
      <h2 class="caption">{{ task === undefined ? t.wholeLog : t.log }}</h2>
      <small v-if="task === undefined" class="clip optional hint">{{ t.wholeLogHint }}</small>
      <LogSearch :id class="push" :task @again="attempt(() => jump($event))" />
      <a class="row nowrap" :href="url(`runs/${id}/log.txt`, { task })" download>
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
      @scroll.passive="noteScroll"
    >
      <button v-if="view.earlier" class="link" @click="attempt(() => load('earlier'))">{{ t.earlierLines }}</button>
      <div
        v-for="line in view.lines"
        :key="line.n"
        v-memo="[language, find, line.n === marked]"
        :data-line="line.n"
        class="line"
        :class="[line.level.toLowerCase(), { engine: !line.stream, marked: line.n === marked }]"
      >
        <time :datetime="line.time">{{ clock(line.time) }}</time>
        <span v-if="task === undefined || line.name" class="task">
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
        <span class="text">
          <template v-for="(piece, i) in splitAt(textOf(line), find)" :key="i">
            <mark v-if="i % 2">{{ piece }}</mark>
            <template v-else>{{ piece }}</template>
          </template>
        </span>
      </div>
      <button v-if="view.later" class="link" @click="attempt(() => load('later'))">{{ t.laterLines }}</button>
      <p v-if="!view.lines.length" class="muted">{{ t.noLog }}</p>
    </div>
    <button v-if="!view.following" class="latest" @click="toLatest">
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
  gap: 4px 14px;
  padding: 6px 20px;
  font-size: 12.5px;
}
.head h2 {
  flex: none;
}
.hint {
  flex: 1 1 0;
}
.lines {
  position: relative;
  overflow-anchor: none;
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
.marked {
  background: var(--accent-soft);
}
mark {
  border-radius: 2px;
  background: var(--warn);
  color: var(--surface);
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
