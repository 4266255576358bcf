const { rawJSON } = JSON as { rawJSON?: (text: string) => unknown }

/**
 * JSON.parse, but an integer too long for a JavaScript number is kept as written, and JSON.stringify writes it back so.
 * Otherwise saving a flow would round a 64-bit ID in it. A browser that cannot do this refuses the text.
 */
export function parseExactly(text: string): unknown {
  if (!/\d{16}/.test(text)) return JSON.parse(text)
  return JSON.parse(text, (_, value: unknown, context?: { source: string }) => {
    if (!Number.isInteger(value) || Number.isSafeInteger(value)) return value
    if (rawJSON && context) return rawJSON(context.source)
    throw new RangeError(
      `This browser would round a number near ${String(value)}. Quote it in the file, or use a newer browser.`,
    )
  })
}
