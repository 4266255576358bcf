// @vitest-environment happy-dom
import { expect, test } from 'vitest'
import { countItems, listItems } from './items'

test('the last variable changes fastest, and a repeated value counts once', () => {
  const each = { TABLE: ' users\r\n\norders\nusers', REGION: ['eu', 'jp', 'eu'] }
  expect(countItems(each)).toBe(4)
  expect(listItems('x', each)).toEqual(['x[users, eu]', 'x[users, jp]', 'x[orders, eu]', 'x[orders, jp]'])
})

test('a million items are counted, not made', () => {
  const values = Array.from({ length: 100 }, (_, i) => String(i))
  const listed = listItems('x', { A: values, B: values, C: values })
  expect(listed.slice(-2)).toEqual(['x[0, 0, 11]', 'and 999,988 more'])
})

test('an empty list gives no item', () => {
  expect(listItems('x', { A: ['a'], B: [] })).toEqual(['No items'])
})
