/** A text area gives only LF. This gives the lines that were not edited their own ends back, and the others the first line's. */
export function withLineEnds(typed: string, before: string): string {
  if (!before.includes('\r')) return typed
  const [olds, ends, lines] = [before.split(/\r\n?|\n/), before.match(/\r\n?|\n/g) ?? [], typed.split('\n')]
  const usual = ends.at(0) ?? '\n'
  const edited = lines.findIndex((line, i) => line !== olds[i])
  const oldIndex = (i: number) => (edited < 0 || i < edited ? i : i + olds.length - lines.length)
  return lines.map((line, i) => (i === lines.length - 1 ? line : line + (ends[oldIndex(i)] ?? usual))).join('')
}
