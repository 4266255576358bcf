import {
  Box,
  CircleSlash,
  Hourglass,
  Layers,
  Split,
  SquareTerminal,
  TriangleAlert,
  Variable,
  Workflow,
} from '@lucide/vue'
import type { Job } from '../api/types'
import type { Look, Tag } from '../graph/look'
import { t } from '../i18n'
import { countItems, listItems } from './items'

export type JobKind = 'sh' | 'task' | 'flow' | 'wait'

export function kindOf(job: Job): JobKind {
  if (job.task) return 'task'
  if (job.flow) return 'flow'
  return job.wait && !job.sh ? 'wait' : 'sh'
}

function tagsOf(job: Job): Tag[] {
  const tags: (Tag | false | undefined | '')[] = [
    job.for_each && {
      icon: Layers,
      text: `× ${countItems(job.for_each) ?? '?'}`,
      label: t.tags.forEach(Object.keys(job.for_each).join(', ')),
    },
    job.if && { icon: Split, label: t.tags.if(job.if) },
    job.wait && kindOf(job) !== 'wait' && { icon: Hourglass, label: t.tags.wait(job.wait.sh) },
    job.capture && { icon: Variable, label: t.tags.capture(job.capture) },
    job.allow_failure && { icon: CircleSlash, label: t.tags.allowFailure },
  ]
  return tags.filter((tag) => !!tag)
}

export function jobLook(job: Job, faulty = false, open = false): Look {
  const command = (text?: string) => (text?.trim() ? text : t.noCommand)
  const looks: Record<JobKind, Omit<Look, 'title'>> = {
    task: { detail: job.task ?? '', icon: Box, tone: 'calm' },
    flow: { detail: job.flow ?? '', icon: Workflow, tone: 'idle' },
    wait: { detail: command(job.wait?.sh), icon: Hourglass, tone: 'idle' },
    sh: { detail: command(job.sh), icon: SquareTerminal, tone: 'accent' },
  }
  return {
    title: job.name,
    ...looks[kindOf(job)],
    tags: tagsOf(job),
    stacked: !!job.for_each && !open,
    items: open && job.for_each ? listItems(job.name, job.for_each) : undefined,
    ...(faulty && { icon: TriangleAlert, tone: 'warn' }),
  }
}
