import { computed } from 'vue'
import { useRoute, useRouter } from 'vue-router'
import type { FlowSummary, Run } from './api/types'

/** With a run, the flow's page resumes that one and not the latest. */
export const flowLink = (file: string, job?: string, run?: number) => ({
  path: `/flows/${encodeURIComponent(file)}`,
  query: { job, run },
})
/** Where a flow opens: at its grid if it can run, and has a schedule or has run; otherwise in the editor. */
export function flowHome(flow: Pick<FlowSummary, 'file' | 'schedule' | 'problems'>, runs: readonly Run[] = []) {
  const inUse = !!flow.schedule || runs.length > 0
  return { ...flowLink(flow.file), query: { tab: inUse && flow.problems.length === 0 ? 'grid' : undefined } }
}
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

/** A whole number kept in the address. */
export function useNumberQuery(key: string) {
  const text = useQuery(key)
  return computed({
    get: () => (/^\d{1,15}$/.test(text.value) ? Number(text.value) : undefined),
    set: (value) => (text.value = value?.toString() ?? ''),
  })
}

/** Gives a function that waits for a run to begin, and goes to it. */
export function useOpenRun() {
  const router = useRouter()
  return async (starting: Promise<Run>) => {
    await router.push(runLink((await starting).id))
  }
}
