import type { Run } from '../api/types'

/** A run's number as the command line gives it, such as "#8". Resumes share it, and a missed time has none. */
export function numberOf(run: Run): string {
  const number = run.flow ? run.flowRun : run.id
  return number ? `#${number}` : ''
}
