<script setup lang="ts">
import { t } from '../i18n'
import PickBox from '../ui/PickBox.vue'
import type { Positions } from './geometry'
import type { Look } from './look'

defineProps<{ ids: Positions; look: (id: string) => Look }>()
defineEmits<{ pick: [id: string] }>()
</script>

<template>
  <PickBox
    class="finder"
    :label="t.findJob"
    :options="() => ids.keys()"
    :name-of="(id) => look(id).title"
    shortcut="/"
    @pick="$emit('pick', $event)"
  />
</template>

<style scoped>
.finder {
  width: 200px;
  margin-left: auto;
}
</style>
