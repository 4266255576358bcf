import { expect, test } from 'vitest'
import { plainText } from './plainText'

test.each([
  ['\x1b[1;31mred\x1b[0m', 'red'],
  ['10%\r50%\r100%\r', '100%'],
  ['<b>[1m]</b>', '<b>[1m]</b>'],
  ['', ''],
])('%j', (line, shown) => {
  expect(plainText(line)).toBe(shown)
})
