import { computed } from 'vue'
import { useRoute, useRouter } from 'vue-router'
import type { RunFilter } from '../api/types'
import { STATUSES } from './states'

export const FILTERS = ['flow', 'status', 'from', 'to', 'params'] as const
export type Filters = Record<(typeof FILTERS)[number], string>

/** When a day, as a date field gives it, begins in the browser's zone. */
function startOf(day: string, daysLater = 0): string | undefined {
  const time = new Date(`${day}T00:00`)
  time.setDate(time.getDate() + daysLater)
  return time.getFullYear() < 9999 ? time.toISOString() : undefined
}

/** Words, of which one that has a space may be in double quotes. */
export const termsOf = (text: string) =>
  text.match(/(?:[^\s"]|"[^"]*"?)+/g)?.map((term) => term.replaceAll('"', '')) ?? []

/** Which runs a list shows. It is all in the address, and each change is a step that Back undoes. */
export function useRunFilter() {
  const [route, router] = [useRoute(), useRouter()]
  const read = (key: string) => {
    const value = route.query[key]
    return typeof value === 'string' ? value : ''
  }
  const values = computed(() => Object.fromEntries(FILTERS.map((key) => [key, read(key)])) as Filters)
  const filter = computed<RunFilter>(() => {
    const { flow, status, from, to, params } = values.value
    const known = STATUSES.find((one) => one === status)
    return { flow, status: known, from: startOf(from), to: startOf(to, 1), param: termsOf(params) }
  })

  function change(changes: Partial<Filters> & { before?: string }) {
    const query = Object.entries({ ...route.query, before: '', ...changes }).filter(([, value]) => value)
    void router.push({ query: Object.fromEntries(query) })
  }

  return {
    values,
    filter,
    filtered: computed(() => FILTERS.some((key) => values.value[key])),
    /** Where each page after the first begins. */
    cursors: computed(
      () =>
        read('before')
          .match(/\d{1,15}/g)
          ?.map(Number) ?? [],
    ),
    change,
    clear: () => change(Object.fromEntries(FILTERS.map((key) => [key, '']))),
    turnTo: (cursors: number[]) => change({ before: cursors.join('-') }),
  }
}
