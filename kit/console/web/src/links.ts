import { computed } from 'vue'
import { useRoute, useRouter } from 'vue-router'
import type { Run } from './api/types'

export const flowLink = (file: string, job?: string) => ({ path: `/flows/${encodeURIComponent(file)}`, query: { job } })
export const runLink = (id: number) => `/runs/${id}`

/** A value kept in the address, so that a view can be reloaded and shared. */
export function useQuery(key: string) {
  const route = useRoute()
  const router = useRouter()
  return computed({
    get: () => {
      const value = route.query[key]
      return typeof value === 'string' ? value : ''
    },
    set: (value) => void router.replace({ query: { ...route.query, [key]: value || undefined } }),
  })
}

/** Gives a function that waits for a run to begin, and goes to it. */
export function useOpenRun() {
  const router = useRouter()
  return async (starting: Promise<Run>) => {
    await router.push(runLink((await starting).id))
  }
}
