// eslint-disable-next-line no-control-regex -- these are what it is meant to find
const TERMINAL_CODES = /\x1b\[[0-?]*[ -/]*[@-~]/g

/** A line as a terminal would leave it: without colour codes, and with only the last state of a progress bar. */
export function plainText(line: string): string {
  return line.replace(TERMINAL_CODES, '').split('\r').findLast(Boolean) ?? ''
}

export const plainLines = (text: string) => text.split('\n').map(plainText).join('\n')

/** Cuts a text into what lies between matches, at even places, and the matches, in any letter case. */
export function splitAt(text: string, wanted: string): string[] {
  return wanted ? text.split(new RegExp(`(${wanted.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&')})`, 'iu')) : [text]
}
