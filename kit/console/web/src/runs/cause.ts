import type { Run, Task } from '../api/types'
import { zoneOf } from '../flows/zones'
import { t } from '../i18n'
import { zoned } from '../ui/time'
import type { Shown } from './states'

/** Why a task stands as it does, in the user's language. A cause that has no words here keeps the engine's. */
export function causeOf({ name, cause, reason = '', attempts, joins }: Task, state: Shown): string {
  const subject = cause?.subject ?? ''
  if (state === 'interrupted') return cause?.kind === 'canceled' ? t.processStoppedJob : t.interruptedJob
  if (state === 'unstarted') return t.unstartedJob
  if (cause?.kind === 'canceled') return attempts > 0 ? t.stoppedJob : t.canceledJob
  if (cause?.kind === 'excluded') return t.excludedBecause(subject, name)
  if (state === 'failed' && attempts === 0) return '' // it never ran, and its error or its parts' says why
  if (joins && cause?.kind !== 'blocked' && cause?.kind !== 'items-unknown') return ''
  return (cause && t.causes[cause.kind]?.(subject)) ?? reason
}

/** Why a scheduled time was missed. The first release recorded only its own words. */
export function missedBecause({ flow, miss, error = '' }: Run): string {
  const words = miss && t.missedCauses[miss.cause]
  if (!words) return error
  const earlier = miss.earlier && miss.since && t.missedEarlier(miss.earlier, zoned(miss.since, zoneOf(flow)))
  return [words, miss.detail, earlier].filter(Boolean).join(' ')
}
