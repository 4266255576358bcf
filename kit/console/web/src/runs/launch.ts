// Whatever starts a run first proposes it. The app then shows the plan, and starts the run if the user agrees.
import { shallowRef } from 'vue'
import { launches, type Launch } from '../api/client'
import type { Params, Run } from '../api/types'
import { t } from '../i18n'
import { numberOf } from './number'

/** What the user has chosen to do about files that another run may have overwritten. */
export interface Choice {
  redo: readonly string[]
  trust: boolean
}

export interface Proposal {
  file: string | undefined
  title: string
  action: string
  hint?: string
  params?: Params
  scheduled?: string
  launch: (choice: Choice) => Launch
}

export const proposal = shallowRef<Proposal>()

export function proposeRun(file: string, name: string, options: { params?: Params; scheduled?: string } = {}): void {
  proposal.value = {
    ...options,
    file,
    title: t.runNamed(name),
    action: t.run,
    launch: () => launches.start(file, options),
  }
}

export function proposeAgain({ id, flow: file, name, params, scheduled, only }: Run): void {
  const launch = () => launches.again(id)
  const hint = [t.runAgainHint, only && t.onlyJobs(only.join(', '))].filter(Boolean).join(' · ')
  proposal.value = { file, title: t.runNamed(name), action: t.run, hint, params, scheduled, launch }
}

/** With a job, it is a rerun from there. */
export function proposeResume(run: Run, from?: string): void {
  const { id, flow: file, params, scheduled } = run
  const named = `${run.name} ${numberOf(run)}`
  const words = from
    ? { title: t.rerunNamed(named), action: t.rerunAction, hint: t.rerunWarning(from) }
    : { title: t.resumeNamed(named), action: t.resume, hint: t.resumeHint }
  const launch = ({ redo, trust }: Choice) => launches.resume(id, { redo: from ? [from, ...redo] : redo, trust })
  proposal.value = { ...words, file, params, scheduled, launch }
}
