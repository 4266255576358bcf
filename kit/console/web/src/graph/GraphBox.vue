<script setup lang="ts">
import { Handle, Position } from '@vue-flow/core'
import { computed } from 'vue'
import ShareBar from '../ui/ShareBar.vue'
import { BOX } from './geometry'
import type { Look } from './look'

const props = defineProps<{ look: Look; selected?: boolean; refused?: boolean; editable?: boolean }>()
// Long names mostly differ at the end, so it is the middle that gives way.
const title = computed(() => {
  const [, start = '', end = ''] = /^(.{12,})(.{7})$/su.exec(props.look.title) ?? ['', props.look.title]
  return { start, end }
})
const size = { width: `${BOX.width}px`, height: `${BOX.height}px` }
</script>

<template>
  <div
    class="box"
    :class="[`tone-${refused ? 'bad' : look.tone}`, { selected, stacked: look.stacked, tinted: refused || look.state }]"
    :style="size"
    :data-job="look.title"
    :data-state="look.state"
    :title="`${look.title}\n${look.detail}`"
  >
    <span class="icon"><component :is="look.icon" :class="{ spin: look.tone === 'busy' }" /></span>
    <span class="words">
      <strong>
        <span class="clip">{{ title.start }}</span>
        <span>{{ title.end }}</span>
      </strong>
      <small class="clip">{{ look.detail }}</small>
      <ShareBar v-if="look.shares" :shares="look.shares" />
    </span>
    <span v-if="look.tags?.length" class="tags">
      <span v-for="tag in look.tags" :key="tag.label" role="img" :title="tag.label" :aria-label="tag.label">
        <component :is="tag.icon" />
        {{ tag.text }}
      </span>
    </span>
    <ul v-if="look.items" class="items">
      <li v-for="item in look.items" :key="item" class="clip" :title="item">{{ item }}</li>
    </ul>
    <template v-if="editable">
      <Handle type="target" :position="Position.Left" />
      <Handle type="source" :position="Position.Right" />
    </template>
  </div>
</template>

<style scoped>
.box {
  display: flex;
  align-items: center;
  gap: 9px;
  padding: 0 10px;
  border: 1px solid var(--line-strong);
  border-radius: 10px;
  background: var(--surface);
  cursor: pointer;
}
.stacked {
  box-shadow:
    4px 4px 0 -1px var(--surface),
    4px 4px 0 0 var(--line-strong),
    8px 8px 0 -1px var(--surface),
    8px 8px 0 0 var(--line-strong);
}
.tags {
  position: absolute;
  top: -10px;
  right: 10px;
  display: flex;
  gap: 3px;
}
.tags > span {
  display: flex;
  align-items: center;
  gap: 3px;
  height: 18px;
  padding: 0 5px;
  border: 1px solid var(--line-strong);
  border-radius: 9px;
  background: var(--surface);
  color: var(--muted);
  font-size: 11px;
  white-space: nowrap;
}
.tags svg.lucide {
  width: 12px;
  height: 12px;
}
.items {
  position: absolute;
  top: calc(100% + 6px);
  left: 0;
  width: max-content;
  min-width: 100%;
  max-width: 200%;
  border: 1px solid var(--line-strong);
  border-radius: 10px;
  background: var(--surface);
  box-shadow: var(--shadow);
  font-size: 13px;
}
.items li {
  padding: 4px 12px;
}
.items li + li {
  border-top: 1px solid var(--line);
}
.tinted,
.box:hover {
  border-color: var(--tone);
}
.tinted.tone-bad,
.tone-busy {
  background: var(--tone-soft);
}
.box[data-state='pending'],
.box[data-state='blocked'] {
  border-style: dashed;
}
strong {
  display: flex;
  min-width: 0;
  font-size: 13px;
  white-space: pre;
}
strong .clip {
  white-space: pre;
}
.words .shares {
  margin-top: 2px;
}
.tinted.selected {
  outline-color: var(--tone);
}
.selected {
  outline: 2px solid var(--accent);
  outline-offset: 2px;
}
.icon {
  display: grid;
  flex: none;
  place-items: center;
  width: 30px;
  height: 30px;
  border-radius: 8px;
  background: var(--tone-soft);
  color: var(--tone);
}
.words {
  display: grid;
  flex: 1;
  min-width: 0;
  line-height: 1.3;
}
.vue-flow__handle {
  width: 12px;
  height: 12px;
  border: 2px solid var(--edge);
  border-radius: 50%;
  background: var(--surface);
}
.vue-flow__handle::after {
  content: '';
  position: absolute;
  inset: -10px;
}
.box:hover .vue-flow__handle {
  border-color: var(--accent);
}
.vue-flow__handle:hover {
  background: var(--accent);
}
</style>
