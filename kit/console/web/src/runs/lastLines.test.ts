import { expect, test } from 'vitest'
import { lastLines } from './lastLines'

test('a log is cut by its lines or its characters, but keeps its last line', () => {
  const kept = (texts: string[]) =>
    lastLines(
      texts.map((text) => ({ text })),
      { lines: 3, characters: 5 },
    ).map(({ text }) => text)
  expect(kept([])).toEqual([])
  expect(kept(['a', 'b', 'c', 'd'])).toEqual(['b', 'c', 'd'])
  expect(kept(['a', 'bbb', 'cc'])).toEqual(['bbb', 'cc'])
  expect(kept(['a', 'bbbbbbb'])).toEqual(['bbbbbbb'])
})
