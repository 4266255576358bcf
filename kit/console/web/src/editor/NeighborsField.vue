<script setup lang="ts">
// The jobs on one side of a job: the way to connect and disconnect without a pointer.
import { X } from '@lucide/vue'
import { ref } from 'vue'
import { t } from '../i18n'
import IconButton from '../ui/IconButton.vue'
import PickBox from '../ui/PickBox.vue'

const FEW = 6

defineProps<{ label: string; adding: string; names: readonly string[]; candidates: () => Iterable<string> }>()
defineEmits<{ add: [name: string]; remove: [name: string]; show: [name: string] }>()
const expanded = ref(false)
</script>

<template>
  <div class="field" :class="{ empty: !names.length }" role="group" :aria-label="label">
    <span class="caption">{{ label }}</span>
    <ul v-if="names.length" class="row wrap">
      <li v-for="name in expanded ? names : names.slice(0, FEW)" :key="name" class="row">
        <button type="button" class="link" :title="name" @click="$emit('show', name)">
          <span class="clip">{{ name }}</span>
        </button>
        <IconButton class="edits" :icon="X" :label="t.disconnectNamed(name)" @click="$emit('remove', name)" />
      </li>
    </ul>
    <button v-if="!expanded && names.length > FEW" type="button" class="link" @click="expanded = true">
      {{ t.showAll(names.length) }}
    </button>
    <PickBox class="edits" :label="adding" :options="candidates" @pick="$emit('add', $event)" />
  </div>
</template>

<style scoped>
ul {
  gap: 4px;
}
li {
  gap: 2px;
  padding-left: 8px;
  border-radius: 6px;
  background: var(--accent-soft);
}
li .link {
  flex: 0 1 auto;
  min-width: 0;
}
li button.square {
  width: 26px;
  min-height: 26px;
}
</style>
