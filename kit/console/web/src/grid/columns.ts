import type { Column, TimeRange, TimeState } from '../api/types'
import { t } from '../i18n'
import { runLink } from '../links'
import { causeOf } from '../runs/cause'
import type { Shown } from '../runs/states'
import { summaryOf } from '../runs/summary'
import { elapsed, format, lasted, zoned } from '../ui/time'

/** One square of the grid. */
export interface Square {
  state: Shown
  label: string
  link?: { path: string; query?: { task: number } }
}

/** The zone if the browser knows it, or else the browser's own. */
export function knownZone(timeZone: string | undefined): string {
  try {
    const own = new Intl.DateTimeFormat('en', { timeZone }).resolvedOptions().timeZone
    return timeZone ?? own
  } catch {
    return knownZone(undefined)
  }
}

export const isIn = (at: string, range: TimeRange | undefined) =>
  !!range && Date.parse(range.first) <= Date.parse(at) && Date.parse(at) <= Date.parse(range.last)

export const rangeOf = (a: string, b: string): TimeRange =>
  Date.parse(a) <= Date.parse(b) ? { first: a, last: b } : { first: b, last: a }

export const rangeInWords = ({ first, last }: TimeRange, zone: string) =>
  first === last ? zoned(first, zone) : `${zoned(first, zone)} – ${zoned(last, zone)}`

const lines = (...all: (string | false | undefined)[]) => all.filter(Boolean).join('\n')

/** A time as a whole. One that a backfill has yet to reach is queued, unless it has succeeded. */
export function timeSquare(column: Column, zone: string, backfill: TimeRange | undefined): Square {
  const { at, run, record, seconds, cause = '', reason } = column
  const waits = isIn(at, backfill) && !['running', 'succeeded'].includes(column.state)
  const state: TimeState = waits ? 'queued' : column.state
  const took = seconds && lasted(1000 * seconds, column.state)
  const facts = [t.states[state], run && `#${run}`, took].filter(Boolean).join(' · ')
  return {
    state,
    label: lines(zoned(at, zone), facts, t.missedCauses[cause] ?? reason, run && !record && t.notInHistory),
    link: record && { path: runLink(record.id) },
  }
}

/** Of a run that is pruned, only which jobs failed is known. */
export function jobSquare({ at, cells = {}, jobs, record }: Column, job: string, zone: string): Square | undefined {
  const cell = Object.hasOwn(cells, job) ? cells[job] : undefined
  const heading = `${job} · ${zoned(at, zone)}`
  if (!cell || !record) {
    return jobs?.includes(job) ? { state: 'failed', label: lines(heading, t.states.failed, t.notInHistory) } : undefined
  }
  const { state, span } = summaryOf(cell.task, (task) => (task === cell.task ? cell.parts : []), record.status)
  const ran = ['running', 'succeeded', 'failed', 'allowed'].includes(state)
  return {
    state,
    label: lines(
      heading,
      [t.states[state], elapsed(span, state)].filter(Boolean).join(' · '),
      !ran && causeOf(cell.task, state),
    ),
    link: { path: runLink(cell.run), query: { task: cell.task.index } },
  }
}

/** What to write above each time: the day under its month, or where a day has several, the time under its day. */
export function headingsOf(times: readonly string[], timeZone: string) {
  const inZone = (options: Intl.DateTimeFormatOptions) => times.map((at) => format(at, { ...options, timeZone }))
  const days = inZone({ year: 'numeric', month: 'short', day: 'numeric' })
  const daily = new Set(days).size === days.length
  const groups: { label: string; span: number }[] = []
  for (const label of daily ? inZone({ year: 'numeric', month: 'short' }) : days) {
    const last = groups.at(-1)
    if (last?.label === label) last.span++
    else groups.push({ label, span: 1 })
  }
  const own = daily
    ? inZone({ day: 'numeric' }).map((day) => day.replace(/\D/g, ''))
    : inZone({ hour: '2-digit', minute: '2-digit' })
  return { groups, own, weekdays: daily ? inZone({ weekday: 'narrow' }) : [] }
}
