<script setup lang="ts">
// A key that has one of a few words, or is left out.
import FormField from '../ui/FormField.vue'

defineProps<{ label: string; name: string; unset: string; choices: Readonly<Record<string, string>>; hint?: string }>()
const word = defineModel<string>({ required: true })
</script>

<template>
  <FormField :label :hint :class="{ empty: !word }">
    <select v-model="word" :name>
      <option value="">{{ unset }}</option>
      <option v-for="(text, choice) in choices" :key="choice" :value="choice">{{ text }}</option>
      <option v-if="word && !(word in choices)">{{ word }}</option>
    </select>
  </FormField>
</template>
