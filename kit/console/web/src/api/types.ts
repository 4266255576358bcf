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

export type Resources = Readonly<Record<string, number>>

export interface Wait {
  sh: string
  every?: string
  timeout?: string
}

export interface DateVariable {
  format?: string
  shift?: string
}

export interface Job {
  name: string
  description?: string
  after?: readonly string[]
  for_each?: Readonly<Record<string, string | readonly string[]>>
  if?: string
  wait?: Wait
  sh?: string
  dir?: string
  capture?: string
  shell?: string
  task?: string
  flow?: string
  with?: Readonly<Record<string, unknown>>
  params?: Params
  retries?: number
  backoff?: string
  timeout?: string
  allow_failure?: boolean
  resources?: Resources
  inputs?: readonly string[]
  outputs?: readonly string[]
  reuse?: boolean
  on_change?: string
  concurrency?: number
  position?: Point
}

export interface Flow {
  name: string
  description?: string
  timezone?: string
  schedule?: string
  paused?: boolean
  catchup?: string
  late_after?: string
  keep?: string
  grace?: string
  concurrency?: number
  shell?: string
  on_change?: string
  dates?: Readonly<Record<string, DateVariable>>
  params?: Params
  env_file?: readonly string[]
  secrets?: readonly string[]
  resources?: Resources
  jobs: readonly Job[]
  edges?: readonly Edge[]
  on_success?: string
  on_failure?: string
  hook_timeout?: string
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
  paused?: Schedule['paused']
  includedBy?: string[]
  runs: Run[]
}

export interface MissedTime extends Run {
  makeUp?: Run
}

export interface Schedule {
  file: string
  name: string
  schedule: string
  timezone?: string
  catchup?: string
  paused?: 'file' | 'request'
  next?: string
  problems: Problem[]
  unfinished: string[]
  missed: MissedTime[]
  moreMissed?: boolean
}

export interface FlowFile {
  file: string
  revision: string
  source: string
  flow: Flow | null
  problems: Problem[]
}

export type FlowContent = { flow: Flow; base?: string; renamed?: Record<string, string> } | { source: string }

export interface Checked {
  flow: Flow | null
  problems: Problem[]
  next: string[]
  revision: string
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
  resumedBy?: number
  madeUpBy?: number
  from?: string
  only?: string[]
  params?: Params
  tasks: number
  counts: Counts
  miss?: { cause: string; detail?: string; earlier?: number; since?: string }
  allowed?: number
  failedHooks?: { name: string; error: string }[]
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
  cause?: Cause
  note?: string
  tries?: Attempt[]
  parent?: string
  joins?: boolean
  named?: boolean
  waitStart?: string
  undecided?: boolean
  outputs?: string[]
  allowed?: boolean
}

export interface Cause {
  kind: string
  subject?: string
  unchecked?: string
}

export interface Plan {
  tasks: Task[]
  counts: Counts
}

export interface Orphan {
  job: string
  processes: number[]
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
  note?: 'retrying' | 'lost'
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

export type TimeState = Status | 'none' | 'queued' | 'paused'

export interface Time {
  at: string
  state: TimeState
  run?: string
  reason?: string
  cause?: string
  jobs?: string[]
}

export interface Cell {
  run: number
  task: Task
  parts: Task[]
}

export interface Column extends Time {
  record?: Run
  seconds?: number
  cells?: Record<string, Cell>
}

export interface TimeRange {
  first: string
  last: string
}

export interface Grid {
  jobs: string[]
  moreJobs?: number
  times: Column[]
  later?: boolean
  backfill?: TimeRange
  refused?: (Failure & { at: string })[]
}

export interface Backfill extends TimeRange {
  force?: boolean
  trust?: boolean
}

export interface RunFilter {
  flow?: string
  status?: string
  from?: string
  to?: string
  zone?: 'flow'
  param?: readonly string[]
}

export interface TaskFilter {
  q: string
  type: string
  state: State | ''
  order: 'start' | 'duration'
}
