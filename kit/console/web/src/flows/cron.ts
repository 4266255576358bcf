import cronstrue from 'cronstrue'
import { language } from '../ui/preferences'

const WEEKDAYS = '日月火水木金土日'
const DESCRIPTORS = new Map([
  ['@hourly', '0 * * * *'],
  ['@daily', '0 0 * * *'],
  ['@weekly', '0 0 * * 0'],
  ['@monthly', '0 0 1 * *'],
  ['@yearly', '0 0 1 1 *'],
])

function daysInJapanese(day: string, month: string, weekday: string): string | undefined {
  if (weekday !== '*') {
    if (day !== '*' || month !== '*' || !/^[0-7]([,-][0-7])*$/.test(weekday)) return undefined
    return `毎週 ${weekday
      .replace(/\d/g, (n) => WEEKDAYS.charAt(Number(n)))
      .replaceAll('-', '〜')
      .replaceAll(',', '・')}曜`
  }
  if (day === '*') return month === '*' ? '毎日' : undefined
  if (!/^\d+$/.test(day) || !/^(\d+|\*)$/.test(month)) return undefined
  return month === '*' ? `毎月 ${day} 日` : `毎年 ${month} 月 ${day} 日`
}

/** The usual forms only. cronstrue covers them all, but its Japanese keeps the English word order. */
function inJapanese(schedule: string): string | undefined {
  const everyMinutes = /^\*(?:\/([1-6]|1[025]|[23]0))? \* \* \* \*$/.exec(schedule)
  if (everyMinutes) return `${everyMinutes[1] ?? 1} 分ごと`
  const hourly = /^([\d,]+) \* \* \* \*$/.exec(schedule)
  if (hourly) return `毎時 ${hourly[1]?.replaceAll(',', '・') ?? ''} 分`
  const [, minute = '', hour = '', day = '', month = '', weekday = ''] =
    /^(\d+) (\d+) (\S+) (\S+) (\S+)$/.exec(schedule) ?? []
  const days = daysInJapanese(day, month, weekday)
  return days && `${days} ${hour.padStart(2, '0')}:${minute.padStart(2, '0')}`
}

/** The first value of each field of a schedule, and how many it has. No step divides the days of all months. */
const FIELDS = [
  { first: 0, count: 60 },
  { first: 0, count: 24 },
  { first: 1, count: 31 },
  { first: 1, count: 12 },
  { first: 0, count: 7 },
]

/** A step starts afresh each hour, day or month. One that leaves a remainder is no "every", so its values are listed. */
function listUnevenSteps(schedule: string): string {
  const list = (field: string, i: number) =>
    field.replace(/(?<=^|,)(\*|\d+)\/([1-9]\d*)/g, (whole, from: string, by: string) => {
      const [{ first = 0, count = 1 } = {}, step] = [FIELDS[i], Number(by)]
      const start = from === '*' ? first : Number(from)
      if (count % step === 0 && (i !== 2 || step === 1) && start - first < step) return whole
      return Array.from({ length: Math.ceil((first + count - start) / step) }, (_, n) => start + n * step).join()
    })
  return schedule.split(' ').map(list).join(' ')
}

/** A cron schedule in words, or as it is when there are none for it. */
export function scheduleInWords(written: string): string {
  const schedule = DESCRIPTORS.get(written.trim()) ?? listUnevenSteps(written.trim().replace(/\s+/g, ' '))
  if (language.value === 'ja') return inJapanese(schedule) ?? written
  try {
    const daily = /^\d+ \d+ \* \* \*$/.test(schedule)
    return cronstrue.toString(schedule, { use24HourTimeFormat: true, verbose: daily })
  } catch {
    return written
  }
}
