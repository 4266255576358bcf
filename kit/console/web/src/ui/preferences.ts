import { computed, ref, watch, watchEffect, type Ref } from 'vue'

/** A choice that this browser remembers. */
function remembered<T extends string>(name: string, choices: readonly T[], fallback: T): Ref<T> {
  const key = `junban.${name}`
  const choice = ref(fallback) as Ref<T>
  try {
    const stored = localStorage.getItem(key)
    choice.value = choices.find((known) => known === stored) ?? fallback
    watch(choice, (value) => localStorage.setItem(key, value))
  } catch {
    // Storage is denied in some embedded frames; the choice then lasts as long as the page.
  }
  return choice
}

const systemDark = matchMedia('(prefers-color-scheme: dark)')
const systemIsDark = ref(systemDark.matches)
systemDark.addEventListener('change', (event) => (systemIsDark.value = event.matches))

export const theme = remembered('theme', ['system', 'light', 'dark'], 'system')
export const dark = computed(() => (theme.value === 'system' ? systemIsDark.value : theme.value === 'dark'))
export const language = remembered('language', ['en', 'ja'], navigator.language.startsWith('ja') ? 'ja' : 'en')

watchEffect(
  () => {
    document.documentElement.dataset.theme = theme.value
    document.documentElement.lang = language.value
  },
  { flush: 'sync' },
)
