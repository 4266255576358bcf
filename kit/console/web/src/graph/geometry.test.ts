import { expect, test } from 'vitest'
import { boxToward, boxUnder, edgeNear, type Edge } from './geometry'

const positions = new Map([
  ['a', { x: 0, y: 0 }],
  ['b', { x: 400, y: 0 }],
  ['c', { x: 300, y: 200 }],
])

test('an arrow key prefers the box straight ahead', () => {
  expect(boxToward(positions, { x: 0, y: 0 }, { x: 1, y: 0 })).toBe('b')
  expect(boxToward(positions, { x: 0, y: 0 }, { x: 0, y: 1 })).toBe('c')
  expect(boxToward(positions, { x: 0, y: 0 }, { x: -1, y: 0 })).toBeUndefined()
})

test('a point finds its box, or one within the slack', () => {
  expect(boxUnder(positions, { x: 410, y: 10 })).toBe('b')
  expect(boxUnder(positions, { x: 390, y: 10 })).toBeUndefined()
  expect(boxUnder(positions, { x: 390, y: 10 }, 16)).toBe('b')
})

test('a click finds the nearest edge within reach', () => {
  const edges: Edge[] = [
    ['START', 'a'],
    ['a', 'b'],
    ['a', 'c'],
  ]
  expect(edgeNear(positions, edges, { x: 300, y: 31 }, 8)).toEqual(['a', 'b'])
  expect(edgeNear(positions, edges, { x: 252, y: 128 }, 8)).toEqual(['a', 'c'])
  expect(edgeNear(positions, edges, { x: 340, y: 90 }, 8)).toBeUndefined()
})
