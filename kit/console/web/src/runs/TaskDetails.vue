<script setup lang="ts">
import { Pencil, RotateCcw, X } from '@lucide/vue'
import { computed, ref } from 'vue'
import { RouterLink } from 'vue-router'
import { api } from '../api/client'
import { info } from '../api/info'
import type { Run } from '../api/types'
import { useResource } from '../api/useResource'
import { t } from '../i18n'
import { flowLink } from '../links'
import IconButton from '../ui/IconButton.vue'
import ModalDialog from '../ui/ModalDialog.vue'
import { dateTime, elapsed } from '../ui/time'
import { describe } from '../ui/toasts'
import { plainText } from './plainText'
import { useResume } from './resume'
import StateBadge from './StateBadge.vue'
import { taskDuration } from './states'
import type { LiveRun } from './useRun'

const MAX_PARTS = 100

const props = defineProps<{ live: LiveRun; run: Run; index: number }>()
defineEmits<{ select: [index?: number] }>()

const resume = useResume()
const rerunning = ref(false)
const known = computed(() => props.live.tasks.get(props.index))
const { data, error } = useResource(
  () => api.task(props.run.id, props.index),
  [() => known.value ?? props.run.revision],
  300,
)
const task = computed(() => known.value ?? data.value?.task)
const attempts = computed(() => data.value?.attempts ?? [])
const parts = computed(() => {
  const whole = task.value
  if (whole?.type !== 'flow') return []
  return [...props.live.tasks.values()].filter(
    (part) => part.job === whole.job && part.name.startsWith(`${whole.name}/`),
  )
})
const errorText = (text: string) => text.split('\n').map(plainText).join('\n')
</script>

<template>
  <div v-if="task" class="stack details">
    <div class="row">
      <h2>{{ task.name }}</h2>
      <StateBadge :state="task.state" />
      <IconButton class="push" :icon="X" :label="t.close" @click="$emit('select')" />
    </div>
    <div v-if="run.flow && task.job" class="row wrap">
      <RouterLink class="button" :to="flowLink(run.flow, task.job)">
        <Pencil />
        {{ info.can.edit ? t.editJob : t.showJob }}
      </RouterLink>
      <button v-if="run.canRerun && info.can.run" @click="rerunning = true">
        <RotateCcw />
        {{ t.rerun }}
      </button>
    </div>
    <pre v-if="task.error" class="error">{{ errorText(task.error) }}</pre>
    <ul v-if="parts.length" class="stack tight">
      <li v-for="part in parts.slice(0, MAX_PARTS)" :key="part.index" class="row">
        <button class="link part" @click="$emit('select', part.index)">
          <span class="clip">{{ part.name.slice(task.name.length + 1) }}</span>
        </button>
        <StateBadge class="push" :state="part.state" />
      </li>
      <li v-if="parts.length > MAX_PARTS" class="muted">{{ t.andMore(parts.length - MAX_PARTS) }}</li>
    </ul>
    <dl class="facts">
      <template v-if="task.start && taskDuration(task)">
        <dt>{{ t.started }}</dt>
        <dd>{{ dateTime(task.start) }}</dd>
        <dt>{{ t.duration }}</dt>
        <dd>{{ taskDuration(task) }}</dd>
      </template>
      <template v-if="task.reason">
        <dt>{{ ['running', 'succeeded', 'failed'].includes(task.state) ? t.whyItRan : t.reason }}</dt>
        <dd>{{ t.taskReason(task.reason) }}</dd>
      </template>
      <dt>{{ t.type }}</dt>
      <dd>{{ task.type }}</dd>
      <template v-for="one in attempts.length > 1 ? attempts : []" :key="one.number">
        <dt>{{ t.attempt(one.number) }}</dt>
        <dd>
          <StateBadge :state="one.state" />
          {{ elapsed(one) }}
          <small v-if="one.error" class="clip cause" :title="errorText(one.error)">{{ errorText(one.error) }}</small>
        </dd>
      </template>
    </dl>
    <ModalDialog
      v-if="rerunning"
      :title="t.rerun"
      :action="t.rerunAction"
      :perform="() => resume(run.id, [task?.name ?? ''])"
      @close="rerunning = false"
    >
      <p>{{ t.rerunWarning(task.name) }}</p>
    </ModalDialog>
  </div>
  <p v-else-if="error" class="error">{{ describe(error) }}</p>
</template>

<style scoped>
.details {
  gap: 8px;
}
.details > .row > h2 {
  min-width: 0;
  overflow-wrap: anywhere;
}
.button {
  color: inherit;
}
pre {
  padding: 6px 10px;
  border: 0;
  background: var(--bad-soft);
  overflow-wrap: anywhere;
  white-space: pre-wrap;
}
.facts {
  font-size: 13px;
}
.part {
  flex: 0 1 auto;
  min-width: 0;
}
.cause {
  display: block;
}
</style>
