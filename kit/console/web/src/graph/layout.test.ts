import fc from 'fast-check'
import { expect, test } from 'vitest'
import { anyDag } from './arbitrary.test-util'
import { BOX, bounds, boxAt, boxesIn, type Edge } from './geometry'
import { completeLayout, layout } from './layout'

const numbered = (count: number) => Array.from({ length: count }, (_, n) => String(n))

test.each([
  ['small', 20],
  ['large', 600],
])(
  'a %s graph has no overlaps, and every edge points right',
  (_, maxSize) => {
    fc.assert(
      fc.property(anyDag(maxSize), ({ ids, edges }) => {
        const placed = layout(ids, edges)
        expect([...placed.keys()].sort()).toEqual(ids.toSorted())
        expect([...placed.values()].filter((corner) => boxesIn(placed, boxAt(corner)).length !== 1)).toEqual([])
        expect(edges.filter(([a, b]) => !(Number(placed.get(a)?.x) + BOX.width < Number(placed.get(b)?.x)))).toEqual([])
      }),
      { numRuns: 20 },
    )
  },
  60_000,
)

test('a wide level is wrapped to about the shape of a screen', () => {
  const ids = numbered(2000)
  const all = bounds(
    layout(
      [...ids, 'end'],
      ids.map((id) => [id, 'end']),
    ).values(),
  )
  const aspect = Number(all?.width) / Number(all?.height)
  expect(aspect).toBeGreaterThan(1)
  expect(aspect).toBeLessThan(2.5)
})

test.each([3, 50_000])('a cycle of %i boxes is laid out too', (size) => {
  const ids = numbered(size)
  expect(
    layout(
      ids,
      ids.map((id, n): Edge => [id, String((n + 1) % size)]),
    ).size,
  ).toBe(size)
})

test('edges to unknown names place nothing', () => {
  expect([
    ...layout(
      ['a'],
      [
        ['START', 'a'],
        ['a', 'gone'],
      ],
    ).keys(),
  ]).toEqual(['a'])
})

test('saved positions stay, and the rest go below them', () => {
  const placed = completeLayout(['a', 'b'], [['a', 'b']], new Map([['a', { x: 500, y: 300 }]]))
  expect(placed.get('a')).toEqual({ x: 500, y: 300 })
  expect(placed.get('b')?.y).toBeGreaterThan(300 + BOX.height)
})

test('the order given does not matter', () => {
  fc.assert(
    fc.property(anyDag(12), ({ ids, edges }) => {
      expect(layout(ids.toReversed(), edges.toReversed())).toEqual(layout(ids, edges))
    }),
  )
})

test('jobs side by side read downwards by name', () => {
  const placed = layout(
    ['job10', 'job2', 'end'],
    [
      ['job10', 'end'],
      ['job2', 'end'],
    ],
  )
  expect(placed.get('job2')?.y).toBeLessThan(Number(placed.get('job10')?.y))
})
