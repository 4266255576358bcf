import { parseExactly } from '../api/json'
import type { Field, Kind } from '../api/types'
import { t } from '../i18n'

/** How a value is typed in. An empty field reads as undefined, which leaves the key out. */
export interface Codec<V> {
  show: (value: V) => string
  read: (text: string, was?: V) => V | undefined
  check?: (text: string) => string | undefined
}

const digitsOf = (text: string) => text.normalize('NFKC').trim()
const checkDigits = (text: string) => (/^\d{1,9}$/.test(digitsOf(text)) ? undefined : t.wholeNumber)

export const TEXT: Codec<string> = { show: String, read: (text) => text || undefined }
export const WORD: Codec<string> = { show: String, read: (text) => text.trim() || undefined }
export const FLAG: Codec<boolean> = { show: String, read: (text) => (text ? text === 'true' : undefined) }
export const LINES: Codec<readonly string[]> = { show: (lines) => lines.join('\n'), read: linesOf }
export const AMOUNT: Codec<number> = { show: String, read: (text) => Number(digitsOf(text)), check: checkDigits }
export const COUNT: Codec<number> = {
  show: String,
  read: (text) => Number(digitsOf(text)) || undefined,
  check: (text) => (text.trim() ? checkDigits(text) : undefined),
}
/** The values of a fan-out. Only text gives an item for each line of a ${VARIABLE}, so that is not made a list. */
export const ITEMS: Codec<string | readonly string[]> = {
  show: (values) => (typeof values === 'string' ? values : values.join('\n')),
  read: (text, was) =>
    /^\s*\$\{\w+\}\s*$/.test(text) || (typeof was === 'string' && text.includes('${')) ? text.trim() : linesOf(text),
}

/** Gives a function that binds a field to one of an object's optional keys. */
export function fieldsOf<T extends object>(source: () => T, edit: (change: Partial<T>) => void, prefix = '') {
  return <K extends keyof T & string>(key: K, { show, read, check }: Codec<NonNullable<T[K]>>) => {
    const value = source()[key]
    return {
      name: prefix + key,
      modelValue: value === undefined || value === null ? '' : show(value),
      'onUpdate:modelValue': (text: string) => edit({ [key]: read(text) } as Partial<T>),
      ...(check && { check }),
    }
  }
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

/** A text area's height, for browsers that cannot fit one to its text. */
export const rowsFor = (text: string) => text.split('\n', 12).length
