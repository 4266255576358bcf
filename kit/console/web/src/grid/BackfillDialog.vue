<script setup lang="ts">
import { computed, ref } from 'vue'
import { api } from '../api/client'
import type { TimeRange } from '../api/types'
import { useResource } from '../api/useResource'
import { t } from '../i18n'
import ModalDialog from '../ui/ModalDialog.vue'
import NoticeBar from '../ui/NoticeBar.vue'
import { describe } from '../ui/toasts'
import { rangeInWords } from './columns'

const props = defineProps<{ file: string; range: TimeRange; zone: string }>()
const emit = defineEmits<{ started: [] }>()
const [force, trust] = [ref(false), ref(false)]

const { data, error } = useResource(() => api.planBackfill(props.file, props.range), [])
const plan = computed(() => {
  const { succeeded = 0, failed = 0, canceled = 0, interrupted = 0, running = 0, ...others } = data.value?.counts ?? {}
  const fresh = Object.values(others).reduce((sum, n) => sum + n, 0)
  const resumed = failed + canceled + interrupted + running
  return force.value
    ? { fresh: fresh + resumed + succeeded, resumed: 0, skipped: 0 }
    : { fresh, resumed, skipped: succeeded }
})

async function perform() {
  await api.backfill(props.file, { ...props.range, force: force.value, trust: trust.value })
  emit('started')
}
</script>

<template>
  <ModalDialog :title="t.backfill" :action="t.backfill" :disabled="plan.fresh + plan.resumed === 0" :perform>
    <p>{{ rangeInWords(range, zone) }}</p>
    <NoticeBar v-if="error" tone="bad">{{ describe(error) }}</NoticeBar>
    <p v-else-if="!data" class="muted">{{ t.planning }}</p>
    <ul v-else>
      <template v-for="(n, kind) in plan" :key="kind">
        <li v-if="n">{{ t.backfillPlan[kind](n) }}</li>
      </template>
    </ul>
    <small>{{ t.backfillHint }}</small>
    <label class="row">
      <input v-model="force" type="checkbox" />
      {{ t.backfillForce }}
    </label>
    <label v-if="plan.resumed" class="row">
      <input v-model="trust" type="checkbox" />
      <span>
        {{ t.backfillTrust }}
        <br />
        <small>{{ t.backfillTrustHint }}</small>
      </span>
    </label>
  </ModalDialog>
</template>

<style scoped>
ul {
  padding-left: 20px;
  font-weight: 600;
  list-style: disc;
}
</style>
