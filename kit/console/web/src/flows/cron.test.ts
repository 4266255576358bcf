// @vitest-environment happy-dom
import { expect, test } from 'vitest'
import { language } from '../ui/preferences'
import { scheduleInWords } from './cron'

test.each([
  ['en', '0 3 * * *', 'At 03:00, every day'],
  ['en', 'soon', 'soon'],
  ['ja', '0  3 * * *', '毎日 03:00'],
  ['ja', '30 9 * * 1-5', '毎週 月〜金曜 09:30'],
  ['ja', '@monthly', '毎月 1 日 00:00'],
  ['ja', '5 * * * *', '毎時 5 分'],
  ['ja', '*/15 * * * *', '15 分ごと'],
  ['ja', '*/45 * * * *', '毎時 0・45 分'],
  ['en', '*/45 * * * *', 'At 0 and 45 minutes past the hour'],
  ['en', '*/15 * * * *', 'Every 15 minutes'],
  ['en', '0 */7 * * *', 'At 00:00, 07:00, 14:00 and 21:00'],
  ['en', '0 0 */15 * *', 'At 00:00, on day 1, 16, and 31 of the month'],
  ['ja', '0 0 1 * 1', '0 0 1 * 1'],
  ['ja', 'soon', 'soon'],
] as const)('%s: %s', (chosen, schedule, words) => {
  language.value = chosen
  expect(scheduleInWords(schedule)).toBe(words)
})
