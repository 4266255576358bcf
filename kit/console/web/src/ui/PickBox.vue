<script setup lang="ts">
// A search field that offers the first few matches from a list of any length.
import { computed, ref, useId, useTemplateRef, watch } from 'vue'
import { t } from '../i18n'
import { useShortcuts } from './shortcuts'
import { matcher } from './text'

const MAX_MATCHES = 8

const props = defineProps<{
  label: string
  options: () => Iterable<string>
  nameOf?: (id: string) => string
  shortcut?: string
}>()
const emit = defineEmits<{ pick: [id: string] }>()

const listId = useId()
const input = useTemplateRef('input')
const query = ref('')
const open = ref(false)
const active = ref(0)

const matches = computed(() => {
  const found: { id: string; name: string }[] = []
  if (!open.value) return found
  const accepts = matcher(query.value)
  for (const id of props.options()) {
    const name = props.nameOf?.(id) ?? id
    if (name === query.value) found.unshift({ id, name })
    else if (found.length < MAX_MATCHES && accepts(name)) found.push({ id, name })
  }
  return found
})
watch(query, () => (active.value = 0))
if (props.shortcut) useShortcuts({ [props.shortcut]: () => input.value?.focus() })

function choose(id: string) {
  query.value = ''
  open.value = false
  emit('pick', id)
}

function onKey(event: KeyboardEvent) {
  if (event.isComposing) return
  const count = matches.value.length || 1
  const match = matches.value[active.value]
  if (event.key === 'Enter' && match) choose(match.id)
  else if (event.key === 'Escape') open.value = false
  else if (event.key === 'ArrowDown' && !open.value) open.value = true
  else if (event.key === 'ArrowDown') active.value = (active.value + 1) % count
  else if (event.key === 'ArrowUp') active.value = (active.value + count - 1) % count
  else return
  event.preventDefault()
}
</script>

<template>
  <div class="pick">
    <input
      ref="input"
      v-model="query"
      role="combobox"
      autocomplete="off"
      :placeholder="label"
      :aria-label="label"
      :aria-expanded="open"
      :aria-controls="listId"
      :aria-activedescendant="matches.length ? `${listId}-${active}` : undefined"
      @focus="open = true"
      @click="open = true"
      @input="open = true"
      @blur="open = false"
      @keydown="onKey"
    />
    <ul v-show="open" :id="listId" class="popup" role="listbox" :aria-label="label">
      <li
        v-for="(match, i) in matches"
        :id="`${listId}-${i}`"
        :key="match.id"
        class="clip"
        role="option"
        :aria-selected="i === active"
        @mousemove="active = i"
        @mousedown.prevent="choose(match.id)"
      >
        {{ match.name }}
      </li>
      <li v-if="!matches.length" class="muted" role="none">{{ t.noMatches }}</li>
    </ul>
  </div>
</template>

<style scoped>
.pick {
  position: relative;
}
ul {
  inset: calc(100% + 4px) 0 auto;
}
li {
  padding: 5px 8px;
  border-radius: 6px;
  cursor: pointer;
}
li[aria-selected='true'] {
  background: var(--accent-soft);
}
</style>
