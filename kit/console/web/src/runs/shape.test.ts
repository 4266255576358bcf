import { expect, test } from 'vitest'
import type { Task } from '../api/types'
import { shapeOfGroups, shapeOfTasks } from './shape'

const task = (index: number, name: string, job: string | undefined, ...requires: number[]): Task => ({
  index,
  name,
  job,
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
  expect(shape.members.get('3')).toEqual([3, 1, 2])
  expect(shape.boxOf.get(1)).toBe('3')
  expect(shape.positions.get('3')).toEqual({ x: 9, y: 9 })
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
