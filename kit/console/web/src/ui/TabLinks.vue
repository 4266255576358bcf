<script setup lang="ts">
// Tabs whose choice is the address's "tab"; the first has the empty name.
import { RouterLink, useRoute } from 'vue-router'
import { t } from '../i18n'

defineProps<{ tabs: readonly (readonly [name: string, label: string])[]; current: string }>()
const route = useRoute()
</script>

<template>
  <nav class="tabs" :aria-label="t.views">
    <RouterLink
      v-for="[name, label] in tabs"
      :key="name"
      :to="{ query: { ...route.query, tab: name || undefined } }"
      replace
      :class="{ current: name === current }"
      :aria-current="name === current ? 'page' : false"
    >
      {{ label }}
    </RouterLink>
  </nav>
</template>
