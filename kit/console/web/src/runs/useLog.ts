import { shallowReactive } from 'vue'
import { api } from '../api/client'
import type { Line, LogBatch } from '../api/types'
import { lastLines } from './lastLines'

/** There is less room while the reader is at the end of the log, and does not miss the rest. */
const ROOM = { following: { lines: 300, characters: 60_000 }, reading: { lines: 20_000, characters: 4_000_000 } }
const CONTEXT = 150

/**
 * A window on the log of one task or of all. While it is `following` it moves with the log's end. Otherwise no line
 * leaves it unless the reader asks for others, and what does not fit is left for `later`.
 */
export function useLog(id: number, task: () => number | undefined) {
  const view = shallowReactive({ lines: [] as readonly Line[], earlier: false, later: false, following: true })
  /** The last line that the stream has sent. */
  let cursor: number | undefined
  /** Counts requests, so that the answer to one that has been overtaken is dropped. */
  let requests = 0
  let beforeLines: (() => void) | undefined

  const last = () => view.lines.at(-1)?.n ?? 0
  const fetch = (query: { after?: number; before?: number; limit?: number }) => api.log(id, { task: task(), ...query })

  function receive({ lines, gap = false }: LogBatch) {
    cursor = lines.at(-1)?.n ?? cursor
    beforeLines?.()
    const fresh = lines.filter(({ n }) => n > last())
    if (fresh.length === 0 || view.later) return
    const broken = gap && fresh.length === lines.length
    const all = broken ? fresh : [...view.lines, ...fresh]
    const kept = lastLines(all, view.following ? ROOM.following : ROOM.reading)
    const whole = !broken && kept.length === all.length
    if (view.following || whole) Object.assign(view, { lines: kept, earlier: view.earlier || !whole })
    else view.later = true
  }

  async function move(to: () => Promise<Partial<typeof view>>) {
    const request = ++requests
    const next = await to()
    if (request !== requests) return
    Object.assign(view, next)
    view.later ||= (cursor ?? 0) > last()
  }

  function load(side: 'earlier' | 'later') {
    view.following = false
    return move(async () => {
      if (side === 'later') {
        const { lines, more } = await fetch({ after: last() })
        const all = [...view.lines, ...lines]
        const kept = lastLines(all, ROOM.reading)
        return { lines: kept, later: more, earlier: view.earlier || kept.length < all.length }
      }
      const { lines, more } = await fetch({ before: view.lines[0]?.n })
      const all = [...lines, ...view.lines]
      const kept = lastLines(all.toReversed(), ROOM.reading).reverse()
      return { lines: kept, earlier: more, later: view.later || kept.length < all.length }
    })
  }

  function showLine(n: number) {
    view.following = false
    return move(async () => {
      if (view.lines.some((line) => line.n === n)) return {}
      const [before, after] = await Promise.all([
        fetch({ before: Math.max(n, 1), limit: CONTEXT }),
        fetch({ after: Math.max(n - 1, 0), limit: CONTEXT }),
      ])
      return { lines: [...before.lines, ...after.lines], earlier: before.more, later: after.more, following: false }
    })
  }

  /** Lines that the stream sends meanwhile would be missed, so it asks until it has caught up. */
  async function showLatest() {
    const request = ++requests
    while (view.later && request === requests) {
      const { lines, more } = await fetch({ limit: ROOM.following.lines })
      if (request !== requests) return
      Object.assign(view, { lines, earlier: more, following: true })
      view.later = (cursor ?? 0) > last()
    }
    if (request === requests) view.following = true
  }

  function reset() {
    requests++
    cursor = undefined
    Object.assign(view, { lines: [], earlier: false, later: false, following: true })
  }

  return {
    view,
    cursor: () => cursor,
    /** Gives the view a last chance to find that the reader has scrolled up. */
    beforeLines: (check: () => void) => void (beforeLines = check),
    receive,
    load,
    showLine,
    showLatest,
    reset,
  }
}

export type Log = ReturnType<typeof useLog>
