// @vitest-environment happy-dom
import { expect, test } from 'vitest'
import type { Kind } from '../api/types'
import { ITEMS, textOf, valueOf } from './fields'

test.each<[Kind, Kind | undefined, string, unknown]>([
  ['string', undefined, '007', '007'],
  ['int', undefined, '42', 42],
  ['int', undefined, '9007199254740993', '9007199254740993'],
  ['int', undefined, 'many', 'many'],
  ['bool', undefined, 'false', false],
  ['date', undefined, '${JUNBAN_DATE}', '${JUNBAN_DATE}'],
  ['list', 'string', 'a\n1', ['a', '1']],
  ['list', 'int', '1\n2', [1, 2]],
  ['list', 'string', '[\n  " padded"\n]', [' padded']],
  ['list', 'string', '[]', []],
  ['map', 'int', '{\n  "a": 1\n}', { a: 1 }],
  ['object', undefined, '{"open', '{"open'],
  ['string', undefined, '', undefined],
])('%s of %s: %j', (kind, elem, text, value) => {
  const field = { name: 'F', kind, elem }
  expect(valueOf(field, text)).toEqual(value)
  expect(textOf(field, value)).toBe(text)
})

test('the values of a fan-out are a list, unless a variable is to give several', () => {
  expect(ITEMS.read('eu\njp\n', '${A}')).toEqual(['eu', 'jp'])
  expect(ITEMS.read('${A}\n', [])).toBe('${A}')
  expect(ITEMS.read('${A}\n${B}', '${A}')).toBe('${A}\n${B}')
  expect(ITEMS.read('${A}-1\nb', ['a'])).toEqual(['${A}-1', 'b'])
})
