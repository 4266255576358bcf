import cronstrue from 'cronstrue'
import 'cronstrue/locales/ja'
import { language } from '../ui/preferences'

/** A cron schedule in words, or as it is when there are none for it. */
export function scheduleInWords(schedule: string): string {
  try {
    const daily = /^\d+ \d+ \* \* \*$/.test(schedule)
    return cronstrue.toString(schedule, { locale: language.value, use24HourTimeFormat: true, verbose: daily })
  } catch {
    return schedule
  }
}
