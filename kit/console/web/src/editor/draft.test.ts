import { expect, test } from 'vitest'
import type { Flow } from '../api/types'
import { boxAt, boxesIn } from '../graph/geometry'
import * as edit from './draft'

const flow: Flow = {
  name: 'etl',
  jobs: [
    { name: 'a', sh: 'one', outputs: ['a.csv'] },
    { name: 'b', sh: 'two' },
    { name: 'c', sh: 'three' },
  ],
  edges: [
    ['START', 'a'],
    ['a', 'b'],
    ['b', 'c'],
  ],
}
const draft = edit.draftOf(flow)
const origin = { x: 0, y: 0 }

test('a flow gains positions only once something is moved', () => {
  const edited = edit.editJob(draft, 'b', { sh: 'new' })
  expect(edit.documentOf(edited).jobs.map((job) => job.position)).toEqual([undefined, undefined, undefined])

  const saved = edit.documentOf(edit.moveJobs(edited, new Set(['a']), { x: 10.4, y: 20 }))
  expect(saved.jobs[0]?.position).toEqual({ x: 10, y: 20 })
  expect(edit.draftOf(saved).positions.get('c')).toEqual(draft.positions.get('c'))
})

test('keys that the page does not know survive edits', () => {
  const future = { ...flow, owner: 'data', jobs: [{ name: 'a', gpu: 2 }] }
  const edited = edit.arrange(edit.renameJob(edit.draftOf(future), 'a', 'z'))
  expect(edit.documentOf(edited)).toMatchObject({ owner: 'data', jobs: [{ name: 'z', gpu: 2 }] })
})

test('a rename carries edges and position along', () => {
  const renamed = edit.renameJob(draft, 'b', '中')
  expect(renamed.flow.edges).toEqual([
    ['START', 'a'],
    ['a', '中'],
    ['中', 'c'],
  ])
  expect(renamed.positions.get('中')).toEqual(draft.positions.get('b'))
})

test.each(['', 'c', 'START'])('a rename to "%s" is refused', (name) => {
  expect(edit.renameJob(draft, 'b', name)).toBe(draft)
})

test('removing a job removes its edges', () => {
  expect(edit.removeJobs(draft, new Set(['a'])).flow.edges).toEqual([['b', 'c']])
})

test('an added job gets a free name, and can get a free place', () => {
  const spot = edit.freeSpot(draft, origin)
  expect(boxesIn(draft.positions, boxAt(spot))).toEqual([])
  const twice = edit.addJob(edit.addJob(draft, { name: 'a' }, spot), { name: 'a' }, origin)
  expect(twice.flow.jobs.slice(3).map((job) => job.name)).toEqual(['a-2', 'a-3'])
})

test('duplicates keep the edges among them, and no outputs', () => {
  const { jobs, edges } = edit.duplicateJobs(draft, new Set(['a', 'b'])).flow
  expect(jobs.slice(3)).toEqual([
    { name: 'a-2', sh: 'one' },
    { name: 'b-2', sh: 'two' },
  ])
  expect(edges?.slice(3)).toEqual([['a-2', 'b-2']])
})

test('connecting refuses a cycle and ignores a repeat; disconnecting undoes it', () => {
  expect(edit.connect(draft, ['c', 'a'])).toEqual({ draft, cycle: ['c', 'a', 'b', 'c'] })
  expect(edit.connect(draft, ['a', 'b']).draft).toBe(draft)
  const connected = edit.connect(draft, ['a', 'c']).draft
  expect(connected.flow.edges).toContainEqual(['a', 'c'])
  expect(edit.disconnect(connected, ['a', 'c']).flow).toEqual(flow)
})

test('a draft knows what each job was called when it began', () => {
  const twice = edit.renameJob(edit.renameJob(draft, 'b', 'x'), 'x', 'y')
  expect(Object.fromEntries(edit.addJob(twice, { name: 'b' }, origin).renamed)).toEqual({ y: 'b', b: '' })
})

test('edges under "after" are drawn and edited where they are written', () => {
  const chain = edit.draftOf({ name: 'f', jobs: [{ name: 'a' }, { name: 'b', after: ['a'] }, { name: 'c' }] })
  const written = ({ flow }: edit.Draft) => [flow.edges, ...flow.jobs.map((job) => job.after)]
  expect(edit.edgesOf(chain.flow)).toEqual([['a', 'b']])
  expect(edit.connect(chain, ['b', 'a']).cycle).toEqual(['b', 'a', 'b'])
  expect(written(edit.connect(chain, ['b', 'c']).draft)).toEqual([[], undefined, ['a'], ['b']])
  expect(written(edit.renameJob(chain, 'a', 'z'))).toEqual([[], undefined, ['z'], undefined])
  expect(written(edit.disconnect(chain, ['a', 'b']))).toEqual([[], undefined, undefined, undefined])
  expect(written(edit.removeJobs(chain, new Set(['a'])))).toEqual([[], undefined, undefined])
  expect(written(edit.duplicateJobs(chain, new Set(['a', 'b']))).slice(4)).toEqual([undefined, ['a-2']])
})
