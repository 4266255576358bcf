<script setup lang="ts">
import { Folder, Keyboard, Languages, Moon, Sun, Monitor, X } from '@lucide/vue'
import { computed, ref, watch } from 'vue'
import { RouterLink, RouterView, useRoute } from 'vue-router'
import { api, failedWith } from './api/client'
import { info } from './api/info'
import { key } from './api/key'
import { connect, disconnected } from './api/live'
import { useResource } from './api/useResource'
import { t } from './i18n'
import { proposal } from './runs/launch'
import PlanDialog from './runs/PlanDialog.vue'
import IconButton from './ui/IconButton.vue'
import LoadFailure from './ui/LoadFailure.vue'
import NoticeBar from './ui/NoticeBar.vue'
import { language, theme } from './ui/preferences'
import { useShortcuts } from './ui/shortcuts'
import ShortcutsDialog from './ui/ShortcutsDialog.vue'
import { clock, now } from './ui/time'
import { describe, toast } from './ui/toasts'

const THEMES = {
  system: { icon: Monitor, next: 'dark' },
  dark: { icon: Moon, next: 'light' },
  light: { icon: Sun, next: 'system' },
} as const
/** After this long without an answer, the server is more than restarting. */
const RESTART_MS = 8000
const SECTIONS = ['flows', 'runs', 'schedules'] as const

const route = useRoute()
const helping = ref(false)
useShortcuts({ '?': () => (helping.value = true) })

// While the stream is down this is asked again now and then: it tells a stopped server from a lapsed sign-in.
const {
  data: ready,
  error,
  refresh,
} = useResource(async () => Object.assign(info, await api.info()), [() => disconnected.value && now.value], 3000)
const lostAt = ref(0)
watch(disconnected, () => (lostAt.value = now.value), { flush: 'sync' })
const whyDisconnected = computed(() => {
  if (['unauthorized', 'token', 'forbidden'].some((code) => failedWith(error.value, code))) return describe(error.value)
  if (now.value - lostAt.value < RESTART_MS) return t.reconnecting
  // Only “junban serve” hands out a key, and only it moves to another port.
  return t.serverGone(clock(new Date(lostAt.value).toISOString())) + (key() ? t.serverMayHaveMoved : '')
})
watch(ready, connect, { once: true })
watch(
  () => route.path,
  () => (toast.value = proposal.value = undefined),
)

/** A button that starts a run is replaced by another that does, so the second half of a double click must not count. */
function ignoreRepeat(event: MouseEvent) {
  if (event.detail > 1 && event.target instanceof Element && event.target.closest('header button, td button'))
    event.stopPropagation()
}
</script>

<template>
  <div class="app">
    <header class="bar">
      <RouterLink to="/flows" class="brand row" aria-label="Junban">
        <img src="/favicon.svg" alt="" width="24" height="24" />
        <span class="optional">Junban</span>
      </RouterLink>
      <nav class="tabs">
        <RouterLink
          v-for="name in SECTIONS"
          :key="name"
          :to="`/${name}`"
          :class="{ current: route.path.startsWith(`/${name}`) }"
        >
          {{ t[name] }}
        </RouterLink>
      </nav>
      <div class="row push">
        <span v-if="info.name" class="row muted optional directory">
          <Folder />
          <span class="clip">{{ info.name }}</span>
        </span>
        <button
          class="quiet"
          :lang="language === 'en' ? 'ja' : 'en'"
          :aria-label="t.otherLanguage"
          @click="language = language === 'en' ? 'ja' : 'en'"
        >
          <Languages />
          <span class="optional">{{ t.otherLanguage }}</span>
        </button>
        <IconButton :icon="THEMES[theme].icon" :label="t.themes[theme]" @click="theme = THEMES[theme].next" />
        <IconButton class="optional" :icon="Keyboard" :label="t.shortcuts" keys="?" @click="helping = true" />
      </div>
    </header>
    <main class="screen" @click.capture="ignoreRepeat">
      <template v-if="ready">
        <NoticeBar v-if="disconnected" tone="warn">
          {{ whyDisconnected }}
        </NoticeBar>
        <RouterView :key="route.path" />
      </template>
      <LoadFailure v-else-if="error" :error @retry="refresh" />
    </main>
    <div class="toast">
      <NoticeBar v-if="toast" tone="bad">
        {{ toast }}
        <template #actions><IconButton :icon="X" :label="t.close" @click="toast = undefined" /></template>
      </NoticeBar>
    </div>
    <PlanDialog v-if="proposal" :proposal @close="proposal = undefined" />
    <ShortcutsDialog v-if="helping" @close="helping = false" />
  </div>
</template>

<style scoped>
.app {
  display: flex;
  flex-direction: column;
  height: 100dvh;
}
.bar {
  display: flex;
  flex: none;
  gap: clamp(12px, 3vw, 28px);
  height: 48px;
  padding: 0 12px 0 20px;
  border-bottom: 1px solid var(--line);
  background: var(--surface);
}
.brand {
  flex: none;
  color: inherit;
  font-size: 16px;
  font-weight: 650;
  text-decoration: none;
}
.directory {
  gap: 6px;
  margin-right: 8px;
}
@media (max-width: 520px) {
  .bar {
    gap: 10px;
    padding-inline: 12px 4px;
  }
  .bar .tabs {
    gap: 12px;
    min-width: 0;
    overflow-x: auto;
    font-size: 13px;
  }
  .bar > .push {
    flex: none;
    gap: 0;
  }
  .bar button {
    width: 32px;
    padding: 0;
  }
}
.toast {
  position: fixed;
  bottom: 20px;
  left: 50%;
  z-index: 20;
  width: max-content;
  max-width: min(640px, 94vw);
  translate: -50%;
  border-radius: 8px;
  box-shadow: var(--shadow);
}
</style>
