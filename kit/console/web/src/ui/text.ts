const fold = (text: string) => text.normalize('NFKC').toLowerCase()

/** A test for containing the query, whatever the letter case or character width. */
export function matcher(query: string): (text: string) => boolean {
  const wanted = fold(query.trim())
  return (text) => wanted === '' || fold(text).includes(wanted)
}

/** The wanted name if it is free, or else the first free one with a number at its end. */
export function freeName(wanted: string, taken: (name: string) => boolean): string {
  const stem = wanted.replace(/-\d+$/, '')
  let name = wanted
  for (let n = 2; taken(name); n++) name = `${stem}-${n}`
  return name
}
