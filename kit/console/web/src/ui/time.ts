import { ref } from 'vue'
import type { Span } from '../api/types'
import { t } from '../i18n'
import { language } from './preferences'

/** The present, in milliseconds, for what should tick. */
export const now = ref(Date.now())
setInterval(() => (now.value = Date.now()), 500)

export function millisecondsOf({ start, end }: Span): number | undefined {
  return start ? Math.max(0, (end ? Date.parse(end) : now.value) - Date.parse(start)) : undefined
}

export function duration(ms: number | undefined): string {
  if (ms === undefined) return ''
  if (ms < 999.5) return t.units.milliseconds(Math.round(ms))
  if (ms < 9950) return t.units.seconds((ms / 1000).toFixed(1))
  const seconds = Math.round(ms / 1000)
  if (seconds < 60) return t.units.seconds(String(seconds))
  if (seconds < 3600) return t.units.minutes(Math.floor(seconds / 60), seconds % 60)
  return t.units.hours(Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60)
}

/** What was interrupted ends, in its record, at its last sign of life. */
export const lasted = (ms: number | undefined, state?: string) =>
  (ms !== undefined && state === 'interrupted' ? '≥ ' : '') + duration(ms)

export const elapsed = (span: Span, state?: string) => lasted(millisecondsOf(span), state)

const RELATIVE_UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
] as const

export function relative(time: string): string {
  const ahead = Date.parse(time) - now.value
  const unit = RELATIVE_UNITS.find(([, size]) => Math.abs(ahead) >= size)
  if (!unit) return ahead > 2000 ? t.soon : t.justNow
  return new Intl.RelativeTimeFormat(language.value).format(Math.round(ahead / unit[1]), unit[0])
}

const formats = new Map<string, Intl.DateTimeFormat>()

export function format(time: string, options: Intl.DateTimeFormatOptions): string {
  const key = language.value + JSON.stringify(options)
  const known = formats.get(key) ?? new Intl.DateTimeFormat(language.value, { hourCycle: 'h23', ...options })
  formats.set(key, known)
  return known.format(new Date(time))
}

export const clock = (time: string) => format(time, { hour: '2-digit', minute: '2-digit', second: '2-digit' })
export const dateTime = (time: string) => format(time, { dateStyle: 'medium', timeStyle: 'medium' })

/** A scheduled time, with its zone named: the given one if the browser knows it, or else the browser's. */
export function zoned(time: string, timeZone?: string): string {
  const options = {
    year: 'numeric',
    month: 'short',
    day: 'numeric',
    weekday: 'short',
    hour: '2-digit',
    minute: '2-digit',
    timeZoneName: 'short',
  } as const
  try {
    return format(time, { ...options, timeZone })
  } catch {
    return format(time, options)
  }
}
