import fc from 'fast-check'
import type { Edge } from './geometry'

fc.configureGlobal({ seed: 1, numRuns: 60 })

/** Names include those that a plain object would trip on. */
const nameOf = (n: number) => ['__proto__', 'constructor', 'ジョブ', 'a b'][n] ?? `job${n}`

export const anyDag = (maxSize: number) =>
  fc.integer({ min: 2, max: maxSize }).chain((size) =>
    fc.array(fc.tuple(fc.nat(size - 1), fc.nat(size - 1)), { maxLength: 2 * size, size: 'max' }).map((pairs) => ({
      ids: Array.from({ length: size }, (_, n) => nameOf(n)),
      edges: pairs.filter(([a, b]) => a < b).map(([a, b]): Edge => [nameOf(a), nameOf(b)]),
    })),
  )
