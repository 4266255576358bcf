<script setup lang="ts">
import { Plus, X } from '@lucide/vue'
import { computed, nextTick, useTemplateRef } from 'vue'
import type { Params } from '../api/types'
import { t } from '../i18n'
import IconButton from '../ui/IconButton.vue'

const params = defineModel<Params | ''>({ required: true })
const rows = computed(() => Object.entries(params.value || {}))
const names = useTemplateRef<HTMLInputElement[]>('names')
const taken = (name: string) => rows.value.some(([other]) => other === name)

function store(next: [string, string][]) {
  params.value = next.length > 0 ? Object.fromEntries(next) : ''
}

/** One v-model target for each half of each row. */
const cells = computed(() =>
  rows.value.map(([name, value], i) => ({
    name: computed({
      get: () => name,
      set: (typed: string) => store(rows.value.with(i, [typed === '' || taken(typed) ? name : typed, value])),
    }),
    value: computed({ get: () => value, set: (typed: string) => store(rows.value.with(i, [name, typed])) }),
  })),
)

async function add() {
  let n = 1
  while (taken(`PARAM_${n}`)) n++
  store([...rows.value, [`PARAM_${n}`, '']])
  await nextTick()
  names.value?.at(-1)?.select()
}
</script>

<template>
  <div class="field" role="group" :aria-label="t.params">
    <div class="row">
      <span class="caption">{{ t.params }}</span>
      <button type="button" class="link push" @click="add">
        <Plus />
        {{ t.add }}
      </button>
    </div>
    <div v-for="(cell, i) in cells" :key="i" class="row">
      <input ref="names" v-model.lazy.trim="cell.name.value" class="mono" :aria-label="t.name" spellcheck="false" />
      <textarea v-model="cell.value.value" class="mono" rows="1" :aria-label="cell.name.value" spellcheck="false" />
      <IconButton :icon="X" :label="t.removeNamed(cell.name.value)" @click="store(rows.toSpliced(i, 1))" />
    </div>
    <small>{{ t.paramsHint }}</small>
  </div>
</template>

<style scoped>
textarea {
  resize: none;
}
</style>
