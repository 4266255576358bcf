// A scheduled time is shown in its flow's zone on every page, wherever the browser is.
import { computed, effectScope } from 'vue'
import { api } from '../api/client'
import { flowChanges } from '../api/live'
import type { Run } from '../api/types'
import { useResource } from '../api/useResource'
import { dateTime, zoned } from '../ui/time'

function watchZones() {
  const { data } = useResource(api.flows, [flowChanges], 500)
  return computed(() => new Map(data.value?.map(({ file, timezone }) => [file, timezone ?? 'UTC'])))
}

let zones: ReturnType<typeof watchZones> | undefined

/** Reactive. It is undefined, which means the browser's zone, for a flow that is gone. */
export function zoneOf(file: string | undefined): string | undefined {
  zones ??= effectScope(true).run(watchZones)
  return file === undefined ? undefined : zones?.value.get(file)
}

/** When a run started or, for one that was missed, the time that it was for. */
export const whenOf = (run: Run) =>
  run.status === 'missed' && run.scheduled ? zoned(run.scheduled, zoneOf(run.flow)) : dateTime(run.start)
