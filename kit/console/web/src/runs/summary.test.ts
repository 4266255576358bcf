// @vitest-environment happy-dom
import { expect, test } from 'vitest'
import type { State, Status, Task } from '../api/types'
import { summaryOf } from './summary'

const at = (second: number) => new Date(1000 * second).toISOString()
const task = (state: State, more: Partial<Task> = {}): Task => ({
  index: 0,
  name: 'part',
  type: 'sh',
  requires: [],
  state,
  attempts: more.start ? 1 : 0,
  ...more,
})
const whole = (own: Task, parts: Task[], run: Status = 'running') =>
  summaryOf(own, (one) => (one === own ? parts : []), run)

test.each<[string, Task, Task[], string]>([
  ['its own hook failed', task('failed'), [task('succeeded')], 'failed'],
  ['a part failed', task('blocked', { joins: true }), [task('failed'), task('succeeded')], 'failed'],
  ['a part runs', task('pending'), [task('running'), task('succeeded')], 'running'],
  ['its hook is yet to run', task('pending'), [task('succeeded')], 'pending'],
  ['no part had to run', task('succeeded', { joins: true }), [task('skipped')], 'skipped'],
  ['only its hook ran', task('succeeded'), [task('skipped')], 'succeeded'],
  ['a part may fail', task('succeeded', { joins: true }), [task('failed', { allowed: true })], 'allowed'],
])('a job with parts, when %s', (_, own, parts, state) => {
  expect(whole(own, parts).state).toBe(state)
})

test('nothing waits in a run that is over', () => {
  expect(whole(task('pending'), [], 'interrupted').state).toBe('unstarted')
  expect(whole(task('pending', { start: at(1) }), [], 'interrupted').state).toBe('interrupted')
})

test('a job lasts as long as its parts', () => {
  const own = task('succeeded', { joins: true, start: at(30), end: at(30) })
  const parts = [task('succeeded', { start: at(5), end: at(20) }), task('succeeded', { start: at(2), end: at(9) })]
  expect(whole(own, parts).span).toEqual({ start: at(2), end: at(20) })
  expect(whole(own, [...parts, task('running', { start: at(3) })]).span).toEqual({ start: at(2) })
  expect(whole(own, [task('skipped')]).span).toEqual({})
})
