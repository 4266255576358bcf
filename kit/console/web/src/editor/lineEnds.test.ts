import { expect, test } from 'vitest'
import { withLineEnds } from './lineEnds'

test.each([
  ['a\r\nb\r\n', 'a\nx\nb\n', 'a\r\nx\r\nb\r\n'],
  ['a\r\nb\nc\r\n', 'a!\nb\nc\n', 'a!\r\nb\nc\r\n'],
  ['a\nb\r\nc\nd', 'b\nc\nd', 'b\r\nc\nd'],
  ['a\r\nb', 'a\nb\nc', 'a\r\nb\r\nc'],
])('%j typed as %j', (before, typed, saved) => {
  expect(withLineEnds(typed, before)).toBe(saved)
})
