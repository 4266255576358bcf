// @vitest-environment happy-dom
import { expect, test } from 'vitest'
import { language } from './preferences'
import { duration, now, relative, zoned } from './time'

test.each([
  [999.6, '1.0 s', '1.0 秒'],
  [59_600, '1 min', '1 分'],
  [61_000, '1 min 1 s', '1 分 1 秒'],
  [3_720_000, '1 h 2 min', '1 時間 2 分'],
])('a duration of %d ms', (ms, english, japanese) => {
  language.value = 'ja'
  expect(duration(ms)).toBe(japanese)
  language.value = 'en'
  expect(duration(ms)).toBe(english)
})

test('times are told from now', () => {
  now.value = Date.parse('2027-01-02T12:00:00Z')
  expect(['11:59:30', '11:55:00', '15:00:00'].map((time) => relative(`2027-01-02T${time}Z`))).toEqual([
    'just now',
    '5 minutes ago',
    'in 3 hours',
  ])
})

test("a scheduled time is in its flow's zone, and an unknown zone does not throw", () => {
  expect(zoned('2027-01-02T18:00:00Z', 'Asia/Tokyo')).toMatch(/Jan 3.*03:00/)
  expect(zoned('2027-01-02T18:00:00Z', 'Asia/Tok')).toBe(zoned('2027-01-02T18:00:00Z'))
})
