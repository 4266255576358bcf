import { afterEach, expect, test, vi } from 'vitest'
import { ref } from 'vue'
import { useResource } from './useResource'

afterEach(() => vi.useRealTimers())

test('changes during a load lead to one more load, of the latest', async () => {
  vi.useFakeTimers()
  const input = ref(0)
  const asked: number[] = []
  const { data } = useResource(() => {
    const value = input.value
    asked.push(value)
    return new Promise((resolve) => setTimeout(resolve, 100, value))
  }, [input])
  for (input.value = 1; input.value < 4; input.value++) await vi.advanceTimersByTimeAsync(10)
  await vi.runAllTimersAsync()
  expect([asked, data.value]).toEqual([[0, 4], 4])
})

test('a failure keeps the last value, and a success clears it', async () => {
  vi.useFakeTimers()
  const load = vi.fn().mockResolvedValueOnce('a').mockRejectedValueOnce('down').mockResolvedValueOnce('b')
  const { data, error, refresh } = useResource(load, [])
  for (const expected of [
    ['a', undefined],
    ['a', 'down'],
    ['b', undefined],
  ]) {
    await vi.runAllTimersAsync()
    expect([data.value, error.value]).toEqual(expected)
    void refresh()
  }
})
