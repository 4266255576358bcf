<script setup lang="ts">
// Searches the whole log on the server. The text and the line that is shown are in the address.
import { ChevronDown, ChevronUp } from '@lucide/vue'
import { computed, ref, shallowRef, watch } from 'vue'
import { useRoute, useRouter } from 'vue-router'
import { api } from '../api/client'
import { count, t } from '../i18n'
import { useNumberQuery, useQuery } from '../links'
import IconButton from '../ui/IconButton.vue'
import { attempt } from '../ui/toasts'

const props = defineProps<{ id: number; task: number | undefined }>()
/** The line to show is the one in the address already, from which the reader may have scrolled away. */
const emit = defineEmits<{ again: [line: number] }>()

const [route, router] = [useRoute(), useRouter()]
const [find, line] = [useQuery('find'), useNumberQuery('line')]
const typed = ref('')
/** The numbers of the first lines that match. */
const matches = shallowRef<{ lines: readonly number[]; more: boolean }>()
const place = computed(() => (matches.value?.lines.indexOf(line.value ?? 0) ?? -1) + 1)

let searches = 0
async function search(query: { after?: number; before?: number; limit?: number }) {
  const mine = searches
  const { lines, more } = await api.log(props.id, { task: props.task, q: find.value, ...query })
  return mine === searches ? { lines: lines.map(({ n }) => n), more } : undefined
}

async function begin() {
  searches++
  typed.value = find.value
  matches.value = undefined
  const found = find.value ? await search({ after: 0 }) : undefined
  if (!found) return
  matches.value = found
  if (line.value === undefined && found.lines.length > 0) line.value = found.lines[0]
}
watch([find, () => props.task], () => attempt(begin), { immediate: true })

/** It asks the server, since the log may have grown, and goes round at either end. */
async function step(back: boolean) {
  if (typed.value !== find.value) {
    await router.replace({ query: { ...route.query, find: typed.value || undefined, line: undefined } })
    return
  }
  if (!find.value) return
  const next = await search(back ? { before: line.value, limit: 1 } : { after: line.value ?? 0, limit: 1 })
  const [n] =
    (next?.lines.length === 0 ? await search(back ? { limit: 1 } : { after: 0, limit: 1 }) : next)?.lines ?? []
  if (n === undefined) return
  if (n === line.value) emit('again', n)
  else line.value = n
  if (!matches.value?.more && !matches.value?.lines.includes(n))
    matches.value = (await search({ after: 0 })) ?? matches.value
}
</script>

<template>
  <div class="row search" role="search">
    <small v-if="find" class="nowrap" role="status">
      <template v-if="!matches">{{ t.searching }}</template>
      <template v-else-if="!matches.lines.length">{{ t.noMatches }}</template>
      <template v-else>
        {{ place ? `${count(place)} / ` : '' }}{{ count(matches.lines.length) }}{{ matches.more ? '+' : '' }}
      </template>
    </small>
    <input
      v-model="typed"
      type="search"
      :placeholder="t.searchLog"
      :aria-label="t.searchLog"
      @input="typed === '' && attempt(() => step(false))"
      @keydown.enter="$event.isComposing || attempt(() => step($event.shiftKey))"
    />
    <IconButton
      :icon="ChevronUp"
      :label="t.previousMatch"
      keys="Shift+Enter"
      :disabled="!typed"
      @click="attempt(() => step(true))"
    />
    <IconButton
      :icon="ChevronDown"
      :label="t.nextMatch"
      keys="Enter"
      :disabled="!typed"
      @click="attempt(() => step(false))"
    />
  </div>
</template>

<style scoped>
.search {
  gap: 2px;
}
small {
  margin-right: 6px;
}
input {
  width: 170px;
  min-height: 28px;
  padding-block: 2px;
}
</style>
