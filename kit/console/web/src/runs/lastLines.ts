/** How much of a log the page holds. Laying out long lines is as slow as laying out many. */
export interface Room {
  lines: number
  characters: number
}

/** The end of a log that fits, which is at least its last line. */
export function lastLines<Line extends { text: string }>(all: readonly Line[], room: Room): Line[] {
  const lines = all.slice(-room.lines)
  let characters = 0
  const tooEarly = lines.findLastIndex(({ text }) => (characters += text.length) > room.characters)
  return lines.slice(Math.min(tooEarly + 1, lines.length - 1))
}
