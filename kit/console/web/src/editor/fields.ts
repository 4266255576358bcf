import { computed } from 'vue'
import { parseExactly } from '../api/json'
import type { Field, Kind } from '../api/types'

/** Gives a maker of v-model targets for an object's optional keys, where an empty field means no key. */
export function fieldsOf<T extends object>(source: () => T, edit: (change: Partial<T>) => void) {
  return <K extends keyof T>(key: K) =>
    computed({
      get: (): NonNullable<T[K]> | '' => source()[key] ?? '',
      set: (value) => edit({ [key]: value === '' ? undefined : value } as Partial<T>),
    })
}

export function linesOf(text: string): string[] | undefined {
  const lines = text
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean)
  return lines.length > 0 ? lines : undefined
}

const COMPOUND: readonly Kind[] = ['list', 'map', 'object', 'task']

/** How a Go task's field is typed in: as its kind, as a list of lines, or as JSON. */
export function inputOf({ kind, elem = 'string' }: Field): Kind | 'json' {
  return COMPOUND.includes(kind === 'list' ? elem : kind) ? 'json' : kind
}

/** A field's value, as it is shown in a form. */
export function textOf(field: Field, value: unknown): string {
  if (value === undefined || value === null) return ''
  if (typeof value === 'string') return value
  const fitsLine = (item: unknown) =>
    typeof item === 'string' ? /^[^\s[](.*\S)?$/.test(item) : typeof item !== 'object'
  if (inputOf(field) === 'list' && Array.isArray(value) && value.length > 0 && value.every(fitsLine))
    return value.join('\n')
  return JSON.stringify(value, null, 2)
}

/** What to store for typed text. What does not parse stays text: it may be a ${VARIABLE}, and the server judges it. */
export function valueOf(field: Field, text: string): unknown {
  if (text === '') return undefined
  if (/^\$\{\w+\}$/.test(text)) return text
  switch (inputOf(field)) {
    case 'bool':
      return text === 'true' || (text === 'false' ? false : text)
    case 'int':
    case 'float':
      // Only where nothing is lost: a long ID would be rounded.
      return Number.isFinite(Number(text)) && String(Number(text)) === text ? Number(text) : text
    case 'list':
      if (text.trimStart().startsWith('[')) return jsonOf(text)
      return linesOf(text)?.map((line) => valueOf({ ...field, kind: field.elem ?? 'string' }, line))
    case 'json':
      return jsonOf(text)
    default:
      return text
  }
}

function jsonOf(text: string): unknown {
  try {
    return parseExactly(text)
  } catch {
    return text
  }
}
