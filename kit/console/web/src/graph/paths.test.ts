import fc from 'fast-check'
import { expect, test } from 'vitest'
import { anyDag } from './arbitrary.test-util'
import { sameEdge, type Edge } from './geometry'
import { cycleClosedBy } from './paths'

function hasCycle(edges: readonly Edge[]): boolean {
  const inner = edges.filter(([from]) => edges.some(([, to]) => to === from))
  return inner.length > 0 && (inner.length === edges.length || hasCycle(inner))
}

test('an edge is refused exactly when it closes a cycle, which is made of real edges', () => {
  fc.assert(
    fc.property(anyDag(8), fc.nat(), fc.nat(), ({ ids, edges }, a, b) => {
      const edge: Edge = [ids[a % ids.length] ?? '', ids[b % ids.length] ?? '']
      const all = [...edges, edge]
      const cycle = cycleClosedBy(edges, edge)
      expect(cycle !== undefined).toBe(hasCycle(all))
      if (!cycle) return
      expect([cycle[0], cycle[1], cycle.at(-1)]).toEqual([...edge, edge[0]])
      expect(cycle.slice(1).every((to, i) => all.some((real) => sameEdge(real, [cycle[i] ?? '', to])))).toBe(true)
    }),
    { numRuns: 500 },
  )
})

test('the shortest cycle is shown', () => {
  expect(
    cycleClosedBy(
      [
        ['a', 'b'],
        ['b', 'c'],
        ['a', 'c'],
      ],
      ['c', 'a'],
    ),
  ).toEqual(['c', 'a', 'c'])
})

test('depth is no limit', () => {
  const chain = Array.from({ length: 100_000 }, (_, n): Edge => [String(n), String(n + 1)])
  expect(cycleClosedBy(chain, ['100000', '0'])).toHaveLength(100_002)
})
