import { computed } from 'vue'
import { useRoute, useRouter } from 'vue-router'
import type { RunFilter } from '../api/types'
import { STATUSES } from './states'

export const FILTERS = ['flow', 'status', 'from', 'to', 'params'] as const
export type Filters = Record<(typeof FILTERS)[number], string>

/** When a day, as a date field gives it, begins in the browser's zone. The offset is kept, so the clock reads 00:00. */
function startOf(day: string, daysLater = 0): string | undefined {
  const time = new Date(`${day}T00:00`)
  time.setDate(time.getDate() + daysLater)
  if (!(time.getFullYear() < 9999)) return undefined
  const ahead = -Math.round(time.getTimezoneOffset())
  const clock = new Date(time.getTime() + 60_000 * ahead).toISOString().slice(0, -1)
  return clock + (ahead < 0 ? '-' : '+') + new Date(60_000 * Math.abs(ahead)).toISOString().slice(11, 16)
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
    // A day finds the runs that are shown as scheduled for it, which is in their flows' zones.
    const zone = from || to ? 'flow' : undefined
    return { flow, status: known, from: startOf(from), to: startOf(to, 1), zone, param: termsOf(params) }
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
