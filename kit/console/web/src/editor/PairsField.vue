<script setup lang="ts" generic="V">
// A map whose names and values are both typed in: params, dates, resources, or the variables of a fan-out.
import { Plus, X } from '@lucide/vue'
import { computed, nextTick, useTemplateRef } from 'vue'
import { t } from '../i18n'
import IconButton from '../ui/IconButton.vue'
import type { Codec } from './fields'
import TextField from './TextField.vue'

const props = defineProps<{
  label: string
  hint: string
  /** A new row's name, before its number, and its value. */
  stem: string
  fresh: V
  /** How a value is typed in one field. Without it, the slot shows the value. */
  codec?: Codec<V>
  multiline?: boolean
  anyName?: boolean
}>()
const pairs = defineModel<Readonly<Record<string, V>> | undefined>({ required: true })
const root = useTemplateRef('root')
const rows = computed(() => Object.entries(pairs.value ?? {}))
const taken = (name: string) => rows.value.some(([other]) => other === name)

const store = (next: [string, V][]) => (pairs.value = next.length > 0 ? Object.fromEntries(next) : undefined)
const set = (i: number, name: string, value: V) => store(rows.value.with(i, [name, value]))

function checkName(now: string, typed: string) {
  if (typed === now) return undefined
  if (taken(typed)) return t.nameTaken(typed)
  // JavaScript would move a row whose name is a number to the top.
  if (props.anyName) return /\D/.test(typed) ? undefined : t.nameEmpty
  return /^[A-Za-z_]\w*$/.test(typed) ? undefined : t.variableName
}

async function add() {
  let n = 1
  while (taken(`${props.stem}${n}`)) n++
  store([...rows.value, [`${props.stem}${n}`, props.fresh]])
  await nextTick()
  const field = [...(root.value?.querySelectorAll<HTMLInputElement>('input.key') ?? [])].at(-1)
  field?.focus()
  field?.select()
}
</script>

<template>
  <div ref="root" class="field" :class="{ empty: !rows.length }" role="group" :aria-label="label">
    <div class="row">
      <span class="caption">{{ label }}</span>
      <button type="button" class="link push edits" @click="add">
        <Plus />
        {{ t.add }}
      </button>
    </div>
    <div v-for="([name, value], i) in rows" :key="i" class="row pair">
      <TextField
        bare
        class="mono key"
        :label="t.name"
        :model-value="name"
        :check="(typed) => checkName(name, typed.trim())"
        @update:model-value="set(i, $event.trim(), value)"
      />
      <TextField
        v-if="codec"
        bare
        class="mono"
        :label="name"
        :multiline
        :model-value="codec.show(value)"
        :check="codec.check"
        @update:model-value="set(i, name, codec.read($event, value) ?? fresh)"
      />
      <slot :value :set="(next: V) => set(i, name, next)" />
      <IconButton class="edits" :icon="X" :label="t.removeNamed(name)" @click="store(rows.toSpliced(i, 1))" />
    </div>
    <small class="hint">{{ hint }}</small>
  </div>
</template>

<style scoped>
.pair {
  align-items: start;
  gap: 4px;
}
.pair :deep(textarea) {
  resize: none;
}
</style>
