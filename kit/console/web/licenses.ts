import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'

interface Manifest {
  version: string
  dependencies?: Record<string, string>
}

/** Dependencies of our dependencies that never reach a browser. */
const NOT_SHIPPED = /^(@vue\/(compiler-.*|server-renderer|devtools-api)|@vueuse\/metadata|@types\/.*|csstype|vue-demi)$/

const read = (...path: string[]) => readFileSync(join(import.meta.dirname, ...path), 'utf8')
const manifestOf = (dir: string) => JSON.parse(read(dir, 'package.json')) as Manifest

/**
 * The licences of all the code in the bundle. Vite's own list would lack d3, VueUse and graphlib, which Vue Flow and
 * dagre publish already inlined.
 */
export function thirdPartyLicenses(): string {
  const names = new Set(Object.keys(manifestOf('.').dependencies ?? {}))
  const sections = []
  for (const name of names) {
    const dir = join('node_modules', name)
    const { version, dependencies = {} } = manifestOf(dir)
    for (const further of Object.keys(dependencies)) if (!NOT_SHIPPED.test(further)) names.add(further)
    const file = readdirSync(join(import.meta.dirname, dir)).find((entry) => /^licen[cs]e/i.test(entry))
    if (!file) throw new Error(`${name} has no licence file`)
    sections.push(`${name} ${version}\n\n${read(dir, file).replaceAll('\r', '').trim()}\n`)
  }
  return ["The Junban console's page includes the following software.\n", ...sections.sort()].join(
    `\n${'-'.repeat(80)}\n`,
  )
}
