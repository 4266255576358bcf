import { computed, type Ref } from 'vue'
import { api } from '../api/client'
import { runChanges } from '../api/live'
import type { Run } from '../api/types'
import { useResource } from '../api/useResource'
import { useNumberQuery } from '../links'

/** The run that a flow's page would resume: the one that the user came from, as it now stands, or else the latest. */
export function useResumable(file: string, latest: Ref<Run | undefined>) {
  const cameFrom = useNumberQuery('run')
  const { data } = useResource(async () => {
    let run = cameFrom.value === undefined ? undefined : await api.run(cameFrom.value)
    while (run?.resumedBy) run = await api.run(run.resumedBy)
    return run
  }, [cameFrom, runChanges])
  return computed(() => {
    const run = cameFrom.value === undefined ? latest.value : data.value
    return run?.canResume && run.flow === file ? run : undefined
  })
}
