import { shallowRef } from 'vue'
import { ApiError } from '../api/client'
import type { Problem } from '../api/types'
import { t } from '../i18n'

/** Why the user's last action failed. It stays until it is dismissed, or they do something else. */
export const toast = shallowRef<string>()

function describeProblem({ file, line, job, message }: Problem): string {
  return [file && line && `${file}:${line}`, job, message].filter(Boolean).join(': ')
}

export function describe(error: unknown): string {
  if (!(error instanceof ApiError)) return error instanceof Error ? error.message : String(error)
  const { code, problems } = error.failure
  if (problems?.length) return problems.slice(0, 20).map(describeProblem).join('\n')
  return t.errors[code] ?? error.message
}

/** Does what the user asked for, and tells them if it fails. */
export async function attempt(action: () => Promise<unknown>): Promise<void> {
  toast.value = undefined
  try {
    await action()
  } catch (error) {
    toast.value = describe(error)
  }
}
