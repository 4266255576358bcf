// The shapes of docs/http-api.md.
import type { Edge, Point } from '../graph/geometry'

export interface Problem {
  message: string
  file?: string
  line?: number
  job?: string
  cycle?: string[]
}

export interface Failure {
  code: string
  error: string
  problems?: Problem[]
  modules?: string[]
  jobs?: string[]
}

export type Kind =
  'string' | 'bool' | 'int' | 'float' | 'duration' | 'date' | 'time' | 'list' | 'map' | 'object' | 'task'

export interface Field {
  name: string
  kind: Kind
  elem?: Kind
  help?: string
  default?: string
  required?: boolean
}

export interface TaskType {
  name: string
  help?: string
  fields: Field[]
}

export interface Info {
  name: string
  shell: boolean
  schedules: boolean
  can: { edit: boolean; run: boolean }
  taskTypes: TaskType[]
}

export type Params = Readonly<Record<string, string>>

export interface Job {
  name: string
  description?: string
  sh?: string
  task?: string
  flow?: string
  with?: Readonly<Record<string, unknown>>
  params?: Params
  retries?: number
  backoff?: string
  timeout?: string
  outputs?: readonly string[]
  position?: Point
}

export interface Flow {
  name: string
  description?: string
  timezone?: string
  schedule?: string
  concurrency?: number
  params?: Params
  jobs: readonly Job[]
  edges?: readonly Edge[]
  on_success?: string
  on_failure?: string
}

export interface FlowSummary {
  file: string
  name: string
  jobs: number
  problems: Problem[]
  revision: string
  schedule?: string
  timezone?: string
  next?: string
  runs: Run[]
}

export interface FlowFile {
  file: string
  revision: string
  source: string
  flow: Flow | null
  problems: Problem[]
}

export type FlowContent = { flow: Flow } | { source: string }

export interface Checked {
  flow: Flow | null
  problems: Problem[]
  next: string[]
}

export type State = 'pending' | 'running' | 'succeeded' | 'skipped' | 'failed' | 'blocked' | 'canceled'
export type Status = 'running' | 'succeeded' | 'failed' | 'canceled' | 'interrupted' | 'missed'
export type Counts = Partial<Record<State, number>>

export interface Span {
  start?: string
  end?: string
}

export interface Run extends Span {
  id: number
  name: string
  flow?: string
  flowRun?: string
  status: Status
  trigger: 'console' | 'schedule' | 'command' | 'go'
  start: string
  scheduled?: string
  eta?: string
  error?: string
  resumes?: number
  madeUpBy?: number
  from?: string
  params?: Params
  tasks: number
  counts: Counts
  canceling?: boolean
  canResume?: boolean
  canRerun?: boolean
  revision: number
}

export interface Task extends Span {
  index: number
  name: string
  job?: string
  type: string
  requires: number[]
  state: State
  reason?: string
  error?: string
  attempts: number
  position?: Point
}

export interface Group extends Span {
  type: string
  tasks: number
  counts: Counts
  requires: string[]
  seconds: number
}

export interface Attempt extends Span {
  number: number
  state: State
  error?: string
}

export interface Line {
  n: number
  task: number
  name?: string
  time: string
  attempt?: number
  level: string
  stream?: string
  text: string
}

export interface RunGraph {
  run: Run
  groups: Group[]
  tasks: Task[] | null
}

export interface LogBatch {
  lines: Line[]
  gap?: boolean
}

export interface TaskFilter {
  q: string
  type: string
  state: State | ''
  order: 'start' | 'duration'
}
