<script setup lang="ts">
import { CircleAlert } from '@lucide/vue'
import { t } from '../i18n'
import EmptyState from './EmptyState.vue'
import { describe } from './toasts'

defineProps<{ error: unknown }>()
defineEmits<{ retry: [] }>()
</script>

<template>
  <EmptyState :icon="CircleAlert" :title="t.loadFailed" :text="describe(error)" role="alert">
    <button @click="$emit('retry')">{{ t.retry }}</button>
  </EmptyState>
</template>
