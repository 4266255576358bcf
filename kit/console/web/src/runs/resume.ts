import { shallowRef } from 'vue'
import { api, failedWith } from '../api/client'
import { useOpenRun } from '../links'

/** A resume that was refused because another run may have overwritten the files of `jobs`. */
export interface Refusal {
  id: number
  /** What the refused request asked to redo. */
  redo: readonly string[]
  jobs: readonly string[]
}

/** The refusal that waits for the user's choice. */
export const overtaken = shallowRef<Refusal>()

/** Gives a function that resumes a run and goes to it, or else asks what to do about overwritten files. */
export function useResume() {
  const openRun = useOpenRun()
  return async (id: number, redo: readonly string[] = [], trust = false) => {
    try {
      await openRun(api.resume(id, { redo, trust }))
    } catch (error) {
      if (!failedWith(error, 'overtaken')) throw error
      overtaken.value = { id, redo, jobs: error.failure.jobs ?? [] }
    }
  }
}
