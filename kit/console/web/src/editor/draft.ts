// Edits of a flow, as functions from one immutable draft to the next. Keys that the page does not know are kept.
import type { Flow, Job } from '../api/types'
import { BOX, boxAt, boxesIn, grow, sameEdge, type Edge, type Point, type Positions } from '../graph/geometry'
import { completeLayout, layout } from '../graph/layout'
import { cycleClosedBy } from '../graph/paths'
import { freeName } from '../ui/text'

/** The name in an adjacency list for where a flow begins. No job may have it. */
export const START = 'START'

export interface Draft {
  flow: Flow
  positions: Positions
  /** Whether the user has placed anything. Until then, saving adds no positions to the file. */
  placed: boolean
  /** Each job's name in the text that the draft began from, where that is another; '' for a new job. */
  renamed: ReadonlyMap<string, string>
}

const NO_EDGES: readonly Edge[] = []
const listedEdges = (flow: Flow) => flow.edges ?? NO_EDGES

/** All edges, whether the flow lists them or a job names them under "after". */
export function edgesOf(flow: Flow): readonly Edge[] {
  const named = flow.jobs.flatMap(({ name, after = [] }) => after.map((from): Edge => [from, name]))
  if (named.length === 0) return listedEdges(flow)
  return [...new Map([...listedEdges(flow), ...named].map((edge) => [edge.join('\0'), edge])).values()]
}

/** Replaces each edge where it is written, or removes it if change gives nothing. */
function mapEdges(flow: Flow, change: (edge: Edge) => Edge | undefined): Pick<Flow, 'jobs' | 'edges'> {
  const jobs = flow.jobs.map((job) => {
    const after = job.after?.flatMap((from) => change([from, job.name])?.[0] ?? [])
    return after ? { ...job, after: after.length > 0 ? after : undefined } : job
  })
  return {
    jobs,
    edges: listedEdges(flow)
      .map(change)
      .filter((edge) => edge !== undefined),
  }
}

const namesOf = (flow: Flow) => [...new Set(flow.jobs.map((job) => job.name))]

export function draftOf(flow: Flow): Draft {
  const saved = new Map(flow.jobs.flatMap((job) => (job.position ? [[job.name, job.position] as const] : [])))
  return { flow, positions: completeLayout(namesOf(flow), edgesOf(flow), saved), placed: false, renamed: new Map() }
}

export function documentOf({ flow, positions, placed }: Draft): Flow {
  if (!placed) return flow
  const whole = (point?: Point) => point && { x: Math.round(point.x), y: Math.round(point.y) }
  return { ...flow, jobs: flow.jobs.map((job) => ({ ...job, position: whole(positions.get(job.name)) })) }
}

export function editFlow(draft: Draft, change: Partial<Flow>): Draft {
  return { ...draft, flow: { ...draft.flow, ...change } }
}

export function editJob(draft: Draft, name: string, change: Partial<Job>): Draft {
  return editFlow(draft, { jobs: draft.flow.jobs.map((job) => (job.name === name ? { ...job, ...change } : job)) })
}

export const nameTaken = (draft: Draft, name: string) => name === START || draft.positions.has(name)

export function renameJob(draft: Draft, from: string, to: string): Draft {
  if (to === '' || nameTaken(draft, to)) return draft
  const nameNow = (name: string) => (name === from ? to : name)
  const relinked = editFlow(
    draft,
    mapEdges(draft.flow, ([a, b]) => [nameNow(a), nameNow(b)]),
  )
  const positions = new Map([...draft.positions].map(([name, point]) => [nameNow(name), point]))
  const renamed = new Map(draft.renamed).set(to, draft.renamed.get(from) ?? from)
  renamed.delete(from)
  return { ...editJob(relinked, from, { name: to }), positions, renamed }
}

/** The first place at or below a point where a box covers no other. */
export function freeSpot(draft: Draft, from: Point): Point {
  const spot = { ...from }
  while (boxesIn(draft.positions, grow(boxAt(spot), 8)).length > 0) spot.y += BOX.height + 24
  return spot
}

/** Adds a job as the last one, numbering its name if that is taken. */
export function addJob(draft: Draft, job: Job, at: Point): Draft {
  const name = freeName(job.name, (wanted) => nameTaken(draft, wanted))
  const flow = { ...draft.flow, jobs: [...draft.flow.jobs, { ...job, name }] }
  return {
    flow,
    positions: new Map(draft.positions).set(name, at),
    placed: true,
    renamed: new Map(draft.renamed).set(name, ''),
  }
}

/** Copies jobs with the edges among them, as the last jobs. Two jobs cannot share an output or a capture, so those are left out. */
export function duplicateJobs(draft: Draft, names: ReadonlySet<string>): Draft {
  const positions = new Map(draft.positions)
  const renamed = new Map(draft.renamed)
  const copyOf = new Map<string, string>()
  const copies = draft.flow.jobs
    .filter((job) => names.has(job.name))
    .map((job) => {
      const name = freeName(job.name, (wanted) => positions.has(wanted))
      const { x, y } = positions.get(job.name) ?? { x: 0, y: 0 }
      positions.set(name, { x: x + 32, y: y + BOX.height + 16 })
      copyOf.set(job.name, name)
      renamed.set(name, '')
      return { ...job, name, after: undefined, outputs: undefined, capture: undefined }
    })
  if (copies.length === 0) return draft
  const inner = edgesOf(draft.flow).flatMap(([a, b]): Edge[] => {
    const [from, to] = [copyOf.get(a), copyOf.get(b)]
    return from === undefined || to === undefined ? [] : [[from, to]]
  })
  const flow = addEdges({ ...draft.flow, jobs: [...draft.flow.jobs, ...copies] }, inner)
  return { flow, positions, placed: true, renamed }
}

export function removeJobs(draft: Draft, names: ReadonlySet<string>): Draft {
  if (names.size === 0) return draft
  const { jobs, edges } = mapEdges(draft.flow, (edge) => (edge.some((name) => names.has(name)) ? undefined : edge))
  return {
    ...editFlow(draft, { jobs: jobs.filter((job) => !names.has(job.name)), edges }),
    positions: new Map([...draft.positions].filter(([name]) => !names.has(name))),
  }
}

export function moveJobs(draft: Draft, names: ReadonlySet<string>, by: Point): Draft {
  const moved = [...draft.positions].map(
    ([name, p]) => [name, names.has(name) ? { x: p.x + by.x, y: p.y + by.y } : p] as const,
  )
  return { ...draft, positions: new Map(moved), placed: true }
}

export function arrange(draft: Draft): Draft {
  return { ...draft, positions: layout(namesOf(draft.flow), edgesOf(draft.flow)), placed: true }
}

/** Writes edges as the flow's writer would: under "after" for a job that has it, or where the flow lists no edges and uses it. */
function addEdges(flow: Flow, added: readonly Edge[]): Flow {
  const prefersAfter = listedEdges(flow).length === 0 && flow.jobs.some((job) => job.after)
  const byJob = new Map<string, string[]>(
    flow.jobs.filter((job) => prefersAfter || job.after).map(({ name }) => [name, []]),
  )
  for (const [from, to] of added) byJob.get(to)?.push(from)
  const jobs = flow.jobs.map((job) => {
    const more = byJob.get(job.name)
    return more?.length ? { ...job, after: [...(job.after ?? []), ...more] } : job
  })
  return { ...flow, jobs, edges: [...listedEdges(flow), ...added.filter(([, to]) => !byJob.has(to))] }
}

/** Adds an edge, or refuses it with the cycle that it would close. */
export function connect(draft: Draft, edge: Edge): { draft: Draft; cycle?: string[] } {
  const edges = edgesOf(draft.flow)
  if (edges.some((other) => sameEdge(other, edge))) return { draft }
  const cycle = cycleClosedBy(edges, edge)
  return cycle ? { draft, cycle } : { draft: editFlow(draft, addEdges(draft.flow, [edge])) }
}

export function disconnect(draft: Draft, edge: Edge): Draft {
  return editFlow(
    draft,
    mapEdges(draft.flow, (other) => (sameEdge(other, edge) ? undefined : other)),
  )
}
