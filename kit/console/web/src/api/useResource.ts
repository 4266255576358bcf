import { onScopeDispose, shallowRef, watch, type WatchSource } from 'vue'

/**
 * Loads now and whenever a source changes, keeping the last value meanwhile. Loads never overlap, and are at least
 * `pause` ms apart; changes during one lead to just one more.
 */
export function useResource<T>(load: () => Promise<T>, sources: WatchSource[], pause = 0) {
  const data = shallowRef<T>()
  const error = shallowRef<unknown>()
  let wanted = false
  let loading = false

  async function refresh() {
    wanted = true
    if (loading) return
    loading = true
    while (wanted) {
      wanted = false
      try {
        data.value = await load()
        error.value = undefined
      } catch (thrown) {
        error.value = thrown
      }
      await new Promise((resolve) => setTimeout(resolve, pause))
    }
    loading = false
  }

  watch(sources, refresh, { immediate: true })
  onScopeDispose(() => (wanted = false), true)
  return { data, error, refresh }
}
