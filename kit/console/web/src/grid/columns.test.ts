// @vitest-environment happy-dom
import { expect, test } from 'vitest'
import { headingsOf, isIn, rangeOf } from './columns'

test('days are headed in the zone of the flow', () => {
  const { groups, own } = headingsOf(
    ['2026-12-30T18:00:00Z', '2026-12-31T18:00:00Z', '2027-01-01T18:00:00Z'],
    'Asia/Tokyo',
  )
  expect(groups).toEqual([
    { label: 'Dec 2026', span: 1 },
    { label: 'Jan 2027', span: 2 },
  ])
  expect(own).toEqual(['31', '1', '2'])
})

test('several times of a day are headed by the clock', () => {
  const { groups, own } = headingsOf(['2027-01-01T12:00:00Z', '2027-01-01T18:30:00Z', '2027-01-02T00:00:00Z'], 'UTC')
  expect([groups.map(({ span }) => span), own]).toEqual([
    [2, 1],
    ['12:00', '18:30', '00:00'],
  ])
})

test('a range goes by the instant, as when the clocks go back', () => {
  const range = rangeOf('2026-11-01T01:10:00-05:00', '2026-11-01T01:30:00-04:00')
  expect(range.first).toBe('2026-11-01T01:30:00-04:00')
  expect([isIn('2026-11-01T01:50:00-04:00', range), isIn('2026-11-01T01:20:00-05:00', range)]).toEqual([true, false])
})
