import { expect, test } from 'vitest'
import type { Task } from '../api/types'
import { shapeOfGroups, shapeOfTasks } from './shape'

const task = (index: number, name: string, job: string | undefined, ...requires: number[]): Task => ({
  index,
  name,
  job,
  parent: job === name ? undefined : job,
  requires,
  type: 'sh',
  state: 'pending',
  attempts: 0,
})

test('an included flow is one box, where it was drawn', () => {
  const shape = shapeOfTasks([
    { ...task(3, 'publish', 'publish', 1, 2), position: { x: 9, y: 9 } },
    task(0, 'load', 'load'),
    task(1, 'publish/upload', 'publish', 0),
    task(2, 'publish/notify', 'publish', 0),
  ])
  expect(shape.edges).toEqual([['0', '3']])
  expect(shape.boxOf.get(1)).toBe('3')
  expect(shape.positions.get('3')).toEqual({ x: 9, y: 9 })
})

test('a box that is opened shows its own parts, and theirs stay inside them', () => {
  const tasks = [
    task(0, 'load', 'load'),
    task(1, 'all[eu]', 'all', 0, 4),
    task(2, 'all[jp]', 'all', 0),
    task(3, 'all', 'all', 0, 1, 2),
    task(4, 'Copy(eu)', 'all[eu]'),
  ]
  const boxes = (...opened: string[]) => [...shapeOfTasks(tasks, new Set(opened)).positions.keys()]
  expect(boxes('all')).toEqual(['0', '1', '2', '3'])
  expect(boxes('all[eu]')).toEqual(['0', '3'])
  expect(shapeOfTasks(tasks, new Set(['all'])).edges.join(' ')).toBe('0,1 0,2 1,3 2,3')
})

test('each Go task is a box', () => {
  const shape = shapeOfTasks([task(4, 'A()', undefined), task(7, 'B()', undefined, 4)])
  expect([[...shape.positions.keys()], shape.edges]).toEqual([['4', '7'], [['4', '7']]])
})

test('groups may require themselves and each other', () => {
  const shape = shapeOfGroups([
    { type: 'A', requires: ['A', 'B'] },
    { type: 'B', requires: ['A'] },
  ])
  expect(shape.edges).toEqual([
    ['B', 'A'],
    ['A', 'B'],
  ])
  expect(shape.positions.get('A')).not.toEqual(shape.positions.get('B'))
})
