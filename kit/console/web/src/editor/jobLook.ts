import { Box, SquareTerminal, TriangleAlert, Workflow } from '@lucide/vue'
import type { Job } from '../api/types'
import type { Look } from '../graph/look'
import { t } from '../i18n'

export function jobLook(job: Job, faulty = false): Look {
  const kind = (): Omit<Look, 'title'> => {
    if (job.task) return { detail: job.task, icon: Box, tone: 'calm' }
    if (job.flow) return { detail: job.flow, icon: Workflow, tone: 'idle' }
    return { detail: job.sh?.trim() ? job.sh : t.noCommand, icon: SquareTerminal, tone: 'accent' }
  }
  return { title: job.name, ...kind(), ...(faulty && { icon: TriangleAlert, tone: 'warn' }) }
}
