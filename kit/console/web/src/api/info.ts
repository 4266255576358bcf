import { shallowReactive } from 'vue'
import type { Info } from './types'

/** What the server allows. It is filled in before any view is shown. */
export const info = shallowReactive<Info>({
  name: '',
  shell: false,
  schedules: false,
  can: { edit: false, run: false },
  taskTypes: [],
})

/** A flow may name a type without its package, and in any letter case. */
export function taskTypeNamed(name: string) {
  const wanted = name.toLowerCase()
  const types = info.taskTypes
  return (
    types.find((type) => type.name === name) ??
    types.find((type) => `.${type.name.toLowerCase()}`.endsWith(`.${wanted}`))
  )
}
