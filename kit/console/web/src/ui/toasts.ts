import { shallowRef } from 'vue'
import { ApiError } from '../api/client'
import type { Problem } from '../api/types'
import { t } from '../i18n'

export const toast = shallowRef<{ text: string; tone: 'good' | 'bad' }>()
let timer: ReturnType<typeof setTimeout> | undefined

/** Good news goes by itself; an error stays until it is dismissed or replaced. */
export function announce(text: string, tone: 'good' | 'bad' = 'good'): void {
  clearTimeout(timer)
  toast.value = { text, tone }
  if (tone === 'good') timer = setTimeout(() => (toast.value = undefined), 3000)
}

export function describeProblem({ file, line, message }: Problem): string {
  return file && line ? `${file}:${line}: ${message}` : message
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
    announce(describe(error), 'bad')
  }
}
