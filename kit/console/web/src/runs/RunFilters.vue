<script setup lang="ts">
import { computed, ref, watch } from 'vue'
import { api } from '../api/client'
import { flowChanges } from '../api/live'
import { useResource } from '../api/useResource'
import { t } from '../i18n'
import { STATUSES } from './states'
import type { Filters, useRunFilter } from './useRunFilter'

const props = defineProps<{ view: ReturnType<typeof useRunFilter>; anyFlow: boolean }>()
const { values, filtered, change, clear } = props.view

// A copy, so that a list that is drawn again does not take back what is being typed.
const typed = ref({ ...values.value })
watch(
  () => JSON.stringify(values.value),
  () => (typed.value = { ...values.value }),
)

function commit(key: keyof Filters) {
  const halfTyped = (key === 'from' || key === 'to') && typed.value[key].startsWith('0') // a year, digit by digit
  if (!halfTyped) change({ [key]: typed.value[key] })
}

const { data: known } = useResource(async () => (props.anyFlow ? api.flows() : []), [flowChanges])
/** The one in the address is among them, even if it has been deleted. */
const flows = computed(() => {
  const names = new Map(known.value?.map(({ file, name }) => [file, name || file]))
  const { flow } = values.value
  return flow && !names.has(flow) ? names.set(flow, flow) : names
})
</script>

<template>
  <div class="row wrap filters" role="search">
    <select v-if="anyFlow" v-model="typed.flow" name="flow" :aria-label="t.flow" @change="commit('flow')">
      <option value="">{{ t.anyFlow }}</option>
      <option v-for="[file, name] in flows" :key="file" :value="file">{{ name }}</option>
    </select>
    <select v-model="typed.status" name="status" :aria-label="t.status" @change="commit('status')">
      <option value="">{{ t.anyStatus }}</option>
      <option v-for="one in STATUSES" :key="one" :value="one">{{ t.states[one] }}</option>
    </select>
    <div class="row" :title="t.daysHint">
      <input v-model="typed.from" type="date" name="from" :aria-label="t.fromDate" @change="commit('from')" />
      –
      <input v-model="typed.to" type="date" name="to" :aria-label="t.toDate" @change="commit('to')" />
    </div>
    <input
      v-model="typed.params"
      type="search"
      name="params"
      :placeholder="t.paramsFilter"
      :aria-label="t.params"
      @input="typed.params || commit('params')"
      @change="commit('params')"
    />
    <button v-if="filtered" class="link" @click="clear">{{ t.clearFilters }}</button>
  </div>
</template>

<style scoped>
select {
  flex: 0 1 170px;
}
[type='date'] {
  width: 150px;
}
[type='search'] {
  flex: 0 1 250px;
}
</style>
