<script setup lang="ts">
import { computed } from 'vue'
import type { Grid, TimeRange } from '../api/types'
import { t } from '../i18n'
import StateBadge from '../runs/StateBadge.vue'
import { STATES } from '../runs/states'
import { duration, zoned } from '../ui/time'
import { headingsOf, isIn, jobSquare, rangeOf, timeSquare } from './columns'
import GridSquare from './GridSquare.vue'

const props = defineProps<{ grid: Grid; zone: string; selectable: boolean }>()
const selection = defineModel<TimeRange | undefined>({ required: true })

const headings = computed(() =>
  headingsOf(
    props.grid.times.map(({ at }) => at),
    props.zone,
  ),
)
const longest = computed(() => Math.max(0, ...props.grid.times.map(({ seconds = 0 }) => seconds)))
const columns = computed(() =>
  props.grid.times.map((time) => ({
    ...time,
    square: timeSquare(time, props.zone, props.grid.backfill),
    squares: props.grid.jobs.map((job) => jobSquare(time, job, props.zone)),
  })),
)
const legend = computed(
  () =>
    new Set(columns.value.flatMap(({ square, squares }) => [square, ...squares].flatMap((one) => one?.state ?? []))),
)
const selected = computed(() => props.grid.times.map(({ at }) => isIn(at, selection.value)))

/** A second click makes a range with the first, on this page or another. With Shift, any click stretches the range. */
function pick(at: string, stretch: boolean) {
  const { first, last } = selection.value ?? {}
  if (first === undefined || last === undefined) selection.value = rangeOf(at, at)
  else if (first === last) selection.value = at === first ? undefined : rangeOf(first, at)
  else selection.value = rangeOf(stretch ? (Date.parse(at) < Date.parse(first) ? last : first) : at, at)
}

/** Any part of a column stands for its time. */
const timeAt = ({ target }: Event) =>
  props.selectable && target instanceof Element ? target.closest<HTMLElement>('[data-at]')?.dataset.at : undefined

let drag: { from: string; moved: boolean } | undefined
function press(event: PointerEvent) {
  const from = timeAt(event)
  drag = from === undefined ? undefined : { from, moved: false }
}

function dragOver(event: PointerEvent) {
  const at = timeAt(event)
  if (event.buttons !== 1) drag = undefined
  if (!drag || at === undefined) return
  drag.moved ||= at !== drag.from
  if (drag.moved) selection.value = rangeOf(drag.from, at)
}

function click(event: MouseEvent) {
  const at = timeAt(event)
  const isLink = event.target instanceof Element && event.target.closest('a')
  if (at !== undefined && !isLink && !drag?.moved) pick(at, event.shiftKey)
  drag = undefined
}
</script>

<template>
  <table @pointerdown="press" @pointerover="dragOver" @click="click">
    <caption>
      <div class="row wrap"><StateBadge v-for="state in [...legend].sort()" :key="state" :state /></div>
    </caption>
    <thead>
      <tr>
        <th scope="row">
          {{ t.duration }}
          <small v-if="longest">≤ {{ duration(1000 * longest) }}</small>
        </th>
        <td
          v-for="({ at, seconds, state, square }, i) in columns"
          :key="at"
          :data-at="at"
          class="took"
          :class="{ selected: selected[i] }"
          :title="square.label"
        >
          <span
            v-if="seconds"
            class="bar"
            :class="`tone-${STATES[state].tone}`"
            :style="{ height: `${(48 * seconds) / longest}px` }"
          />
        </td>
      </tr>
      <tr>
        <th rowspan="2">{{ t.timesIn(zone) }}</th>
        <th v-for="{ label, span } in headings.groups" :key="label" :colspan="span" scope="colgroup" class="group">
          <span class="clip" :title="label">{{ label }}</span>
        </th>
      </tr>
      <tr>
        <th v-for="({ at }, i) in columns" :key="at" scope="col" class="time" :class="{ selected: selected[i] }">
          <button
            class="quiet"
            :class="{ clock: !headings.weekdays[i] }"
            :data-at="at"
            :disabled="!selectable"
            :aria-pressed="selected[i]"
            :aria-label="zoned(at, zone)"
            :title="zoned(at, zone)"
          >
            {{ headings.own[i] }}
            <small>{{ headings.weekdays[i] }}</small>
          </button>
        </th>
      </tr>
      <tr class="whole">
        <th scope="row">{{ t.runNoun }}</th>
        <td v-for="({ at, square }, i) in columns" :key="at" :data-at="at" :class="{ selected: selected[i] }">
          <GridSquare :square solid />
        </td>
      </tr>
    </thead>
    <tbody>
      <tr v-for="(job, row) in grid.jobs" :key="job" :data-job="job">
        <th scope="row" class="job">
          <span class="clip" :title="job">{{ job }}</span>
        </th>
        <td v-for="({ at, squares }, i) in columns" :key="at" :data-at="at" :class="{ selected: selected[i] }">
          <GridSquare :square="squares[row]" />
        </td>
      </tr>
    </tbody>
  </table>
</template>

<style scoped>
table {
  border-collapse: separate;
  border-spacing: 0;
}
caption {
  padding: 10px 14px;
  border-top: 1px solid var(--line);
  caption-side: bottom;
}
thead {
  position: sticky;
  top: 0;
  z-index: 2;
  background: var(--surface);
}
th,
td {
  padding: 2px 0;
  border: 0;
}
td,
.time {
  width: 36px;
  min-width: 36px;
}
th[scope='row'],
th[rowspan] {
  position: sticky;
  left: 0;
  z-index: 1;
  width: 100%;
  min-width: 96px;
  max-width: 0;
  padding-inline: 14px 8px;
  background: var(--surface);
  white-space: normal;
  overflow-wrap: anywhere;
}
th small {
  display: block;
}
th > .clip {
  display: block;
}
.job {
  color: inherit;
  font-size: 13px;
}
tbody tr:hover > * {
  background: var(--hover);
}
.took {
  height: 62px;
  vertical-align: bottom;
}
.bar {
  display: block;
  width: 14px;
  min-height: 2px;
  margin: auto;
  border-radius: 3px 3px 0 0;
  background: var(--tone);
  opacity: 0.75;
}
.group {
  max-width: 0;
  padding-left: 6px;
  border-top: 1px solid var(--line);
  border-left: 1px solid var(--line-strong);
}
.time button {
  display: grid;
  gap: 0;
  width: 100%;
  padding: 2px 0;
  color: var(--text);
  font-size: 11.5px;
  line-height: 1.2;
  opacity: 1;
}
.time .clock {
  padding-block: 8px;
  font-size: 10px;
}
[data-at] {
  user-select: none;
}
.whole > * {
  padding-bottom: 6px;
  border-bottom: 1px solid var(--line);
}
tbody tr:first-child > * {
  padding-top: 6px;
}
tbody tr:last-child > * {
  padding-bottom: 10px;
}
tr > .selected {
  background: var(--accent-soft);
}
.time.selected button {
  border-radius: 0;
  background: var(--accent);
  color: var(--on-accent);
}
.time small {
  font-size: 10px;
}
.time.selected small {
  color: inherit;
}
</style>
