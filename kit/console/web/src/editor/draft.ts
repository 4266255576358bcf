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
  /** Whether the user has placed anything. Until then, saving adds no positions to a hand-written file. */
  placed: boolean
}

const NO_EDGES: readonly Edge[] = []
export const edgesOf = (flow: Flow) => flow.edges ?? NO_EDGES
const namesOf = (flow: Flow) => [...new Set(flow.jobs.map((job) => job.name))]

export function draftOf(flow: Flow): Draft {
  const saved = new Map(flow.jobs.flatMap((job) => (job.position ? [[job.name, job.position] as const] : [])))
  return { flow, positions: completeLayout(namesOf(flow), edgesOf(flow), saved), placed: false }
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
  const renamed = (name: string) => (name === from ? to : name)
  const edges = edgesOf(draft.flow).map(([a, b]): Edge => [renamed(a), renamed(b)])
  const positions = new Map([...draft.positions].map(([name, point]) => [renamed(name), point]))
  return { ...editFlow(editJob(draft, from, { name: to }), { edges }), positions }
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
  return { flow, positions: new Map(draft.positions).set(name, at), placed: true }
}

/** Copies jobs with the edges among them, as the last jobs. Outputs are left out: two jobs cannot share one. */
export function duplicateJobs(draft: Draft, names: ReadonlySet<string>): Draft {
  const positions = new Map(draft.positions)
  const copyOf = new Map<string, string>()
  const copies = draft.flow.jobs
    .filter((job) => names.has(job.name))
    .map((job) => {
      const name = freeName(job.name, (wanted) => positions.has(wanted))
      const { x, y } = positions.get(job.name) ?? { x: 0, y: 0 }
      positions.set(name, { x: x + 32, y: y + BOX.height + 16 })
      copyOf.set(job.name, name)
      return { ...job, name, outputs: undefined }
    })
  if (copies.length === 0) return draft
  const inner = edgesOf(draft.flow).flatMap(([a, b]): Edge[] => {
    const [from, to] = [copyOf.get(a), copyOf.get(b)]
    return from === undefined || to === undefined ? [] : [[from, to]]
  })
  const flow = { ...draft.flow, jobs: [...draft.flow.jobs, ...copies], edges: [...edgesOf(draft.flow), ...inner] }
  return { flow, positions, placed: true }
}

export function removeJobs(draft: Draft, names: ReadonlySet<string>): Draft {
  if (names.size === 0) return draft
  const jobs = draft.flow.jobs.filter((job) => !names.has(job.name))
  const edges = edgesOf(draft.flow).filter(([from, to]) => !names.has(from) && !names.has(to))
  return {
    ...editFlow(draft, { jobs, edges }),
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

/** Adds an edge, or refuses it with the cycle that it would close. */
export function connect(draft: Draft, edge: Edge): { draft: Draft; cycle?: string[] } {
  const edges = edgesOf(draft.flow)
  if (edges.some((other) => sameEdge(other, edge))) return { draft }
  const cycle = cycleClosedBy(edges, edge)
  return cycle ? { draft, cycle } : { draft: editFlow(draft, { edges: [...edges, edge] }) }
}

export function disconnect(draft: Draft, edge: Edge): Draft {
  return editFlow(draft, { edges: edgesOf(draft.flow).filter((other) => !sameEdge(other, edge)) })
}
