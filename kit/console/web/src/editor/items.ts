// The jobs that a fan-out makes, as far as its text tells. Variables stay as they are written.
import type { Job } from '../api/types'
import { t } from '../i18n'

type ForEach = NonNullable<Job['for_each']>

const MAX_LISTED = 12

const linesOf = (text: string) => text.split(/[\r\n]/).flatMap((line) => line.trim() || [])
const axesOf = (each: ForEach) =>
  Object.values(each).map((values) => [...new Set(typeof values === 'string' ? linesOf(values) : values)])
const combinations = (each: ForEach) => axesOf(each).reduce((product, values) => product * values.length, 1)

/** It is undefined if a variable may stand for any number of lines. */
export function countItems(each: ForEach): number | undefined {
  const varies = Object.values(each).some((values) => typeof values === 'string' && values.includes('${'))
  return varies ? undefined : combinations(each)
}

/** The first items in the order that they are made, and then a word on the rest. */
export function listItems(job: string, each: ForEach): string[] {
  const first = axesOf(each).reduce<string[][]>(
    (items, values) =>
      items.flatMap((item) => values.slice(0, MAX_LISTED).map((value) => [...item, value])).slice(0, MAX_LISTED),
    [[]],
  )
  const names = first.map((values) => `${job}[${values.join(', ')}]`)
  const count = countItems(each)
  if (count === undefined) return [...names, t.itemsVary]
  if (count === 0) return [t.noItems]
  return count > names.length ? [...names, t.andMore(count - names.length)] : names
}
