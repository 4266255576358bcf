import { parseExactly } from './json'
import { key } from './key'
import type * as T from './types'

export type Query = Record<string, string | number | readonly string[] | undefined>

/** The server's refusal, or the code "offline" when there was no answer. */
export class ApiError extends Error {
  constructor(readonly failure: T.Failure) {
    super(failure.error)
  }
}

export const failedWith = (error: unknown, code: string): error is ApiError =>
  error instanceof ApiError && error.failure.code === code

/** A relative address, so that the page works under any prefix. */
export function url(path: string, query: Query = {}): string {
  const keyed: Query = { ...query, key: key() }
  const given = Object.entries(keyed).flatMap(([name, value]) =>
    [value ?? []].flat().flatMap((one) => (one === '' ? [] : [[name, String(one)]])),
  )
  return given.length > 0 ? `api/${path}?${new URLSearchParams(given).toString()}` : `api/${path}`
}

async function call<Answer>(method: string, address: string, body?: object): Promise<Answer> {
  const headers = { 'Content-Type': 'application/json' }
  const response = await fetch(address, {
    method,
    headers,
    body: body && JSON.stringify(body),
    redirect: 'manual',
  }).catch((error: unknown) => {
    throw new ApiError({ code: 'offline', error: String(error) })
  })
  if (response.status === 204) return undefined as Answer
  // A product that mounts the console may answer a lapsed sign-in with its own page, or a redirect to that.
  if (response.type === 'opaqueredirect' || (response.ok && response.headers.get('Content-Type')?.includes('html')))
    throw new ApiError({ code: 'unauthorized', error: `HTTP ${response.status}` })
  if (response.headers.get('WWW-Authenticate')?.includes('realm="junban"'))
    throw new ApiError({ code: 'token', error: `HTTP ${response.status}` })
  if (response.ok) return parseExactly(await response.text()) as Answer
  // A proxy in front of the server may refuse with a page of its own.
  const plain = { code: response.status === 401 ? 'unauthorized' : 'internal', error: `HTTP ${response.status}` }
  throw new ApiError({ ...plain, ...((await response.json().catch(() => ({}))) as Partial<T.Failure>) })
}

const get = <Answer>(path: string, query?: Query) => call<Answer>('GET', url(path, query))
const post = <Answer>(path: string, body?: object) => call<Answer>('POST', url(path), body)
const flowPath = (file: string) => `flows/${encodeURIComponent(file)}`

/** A request that starts a run. It can be sent, or asked for its plan. */
export interface Launch {
  path: string
  body?: object
}

export const launches = {
  start: (file: string, body: { params?: T.Params; scheduled?: string }) => ({ path: `${flowPath(file)}/runs`, body }),
  again: (id: number) => ({ path: `runs/${id}/again` }),
  resume: (id: number, body: { redo: readonly string[]; trust: boolean }) => ({ path: `runs/${id}/resume`, body }),
}

export const api = {
  info: () => get<T.Info>('info'),

  flows: async () => (await get<{ flows: T.FlowSummary[] }>('flows')).flows,
  flow: (file: string) => get<T.FlowFile>(flowPath(file)),
  save: (file: string, content: T.FlowContent, revision?: string) =>
    call<T.FlowFile>('PUT', url(flowPath(file)), { ...content, revision }),
  remove: (file: string, revision: string) => call<undefined>('DELETE', url(flowPath(file), { revision })),
  copy: (from: string, file: string, name: string) => post<T.FlowFile>(`${flowPath(from)}/copy`, { file, name }),
  check: (file: string, content: T.FlowContent) => post<T.Checked>('check', { file, ...content }),
  export: (file: string, flow: T.Flow, exact: boolean) =>
    post<{ file: string; dig: string; warnings: string[] }>('export', { file, flow, exact }),
  import: (source: string, name: string, module?: string) =>
    post<{ flow: T.Flow; problems: T.Problem[] }>('import', { source, name, module }),

  schedules: async () => (await get<{ schedules: T.Schedule[] }>('schedules')).schedules,
  pause: (file: string, paused: boolean) => post<T.Schedule>(`${flowPath(file)}/${paused ? 'pause' : 'unpause'}`),

  runs: (query: T.RunFilter & { before?: number; limit?: number }) =>
    get<{ runs: T.Run[]; more: boolean }>('runs', { ...query }),
  run: (id: number) => get<T.Run>(`runs/${id}`),
  tasks: (id: number, query: Partial<T.TaskFilter> & { offset: number; limit: number }) =>
    get<{ tasks: T.Task[]; total: number }>(`runs/${id}/tasks`, query),
  task: (id: number, index: number) => get<{ task: T.Task; attempts: T.Attempt[] }>(`runs/${id}/tasks/${index}`),
  log: (id: number, query: { task?: number; q?: string; after?: number; before?: number; limit?: number }) =>
    get<{ lines: T.Line[]; more: boolean }>(`runs/${id}/log`, query),
  cancel: (id: number) => post<T.Run>(`runs/${id}/cancel`),
  orphans: async (id: number) => (await get<{ orphans: T.Orphan[] }>(`runs/${id}/orphans`)).orphans,

  grid: (file: string, query: { before?: string; after?: string; limit: number }) =>
    get<T.Grid>(`${flowPath(file)}/grid`, query),
  planBackfill: (file: string, range: T.TimeRange) =>
    call<{ counts: Partial<Record<T.TimeState, number>> }>(
      'POST',
      url(`${flowPath(file)}/backfill`, { dryRun: 'true' }),
      range,
    ),
  backfill: (file: string, backfill: T.Backfill) => post(`${flowPath(file)}/backfill`, backfill),
  stopBackfill: (file: string) => call<undefined>('DELETE', url(`${flowPath(file)}/backfill`)),

  launch: ({ path, body }: Launch) => post<T.Run>(path, body),
  plan: ({ path, body }: Launch) => call<T.Plan>('POST', url(path, { dryRun: 'true' }), body),
}
