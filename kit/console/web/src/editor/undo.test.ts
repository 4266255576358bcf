import { expect, test } from 'vitest'
import { MAX_UNDO_STEPS, useUndo } from './undo'

test('undo and redo walk the changes, and a new change drops the future', () => {
  const { present, canRedo, commit, undo, redo } = useUndo(0)
  commit(1)
  commit(2)
  undo()
  undo()
  undo()
  expect(present.value).toBe(0)
  redo()
  expect([present.value, canRedo.value]).toEqual([1, true])
  commit(5)
  expect(canRedo.value).toBe(false)
})

test('one gesture is one step', () => {
  const { present, commit, endGesture, undo } = useUndo('')
  commit('a', 'typing')
  commit('ab', 'typing')
  endGesture()
  commit('abc', 'typing')
  undo()
  expect(present.value).toBe('ab')
  undo()
  expect(present.value).toBe('')
})

test('only the latest steps are kept', () => {
  const { present, canUndo, commit, undo } = useUndo(0)
  for (let n = 1; n <= MAX_UNDO_STEPS + 7; n++) commit(n)
  while (canUndo.value) undo()
  expect(present.value).toBe(7)
})
