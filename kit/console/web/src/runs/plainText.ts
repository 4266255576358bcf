// eslint-disable-next-line no-control-regex -- these are what it is meant to find
const TERMINAL_CODES = /\x1b\[[0-?]*[ -/]*[@-~]/g

/** A line as a terminal would leave it: without colour codes, and with only the last state of a progress bar. */
export function plainText(line: string): string {
  return line.replace(TERMINAL_CODES, '').split('\r').findLast(Boolean) ?? ''
}
