const EXTENSION = /\.(ya?ml|json)$/i

export const stemOf = (file: string) => file.replace(EXTENSION, '')

export const extensionOf = (file: string) => EXTENSION.exec(file)?.[0] ?? ''

/** A file name for a flow that is safe on any system, in whatever script the name is written. */
export function fileFor(name: string, extension: string): string {
  const words = name.toLowerCase().replace(/[^\p{L}\p{M}\p{N}_]+/gu, '-')
  const stem = Array.from(words).slice(0, 50).join('').replace(/^-|-$/g, '')
  return (stem || 'flow') + extension
}
