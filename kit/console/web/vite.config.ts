import vue from '@vitejs/plugin-vue'
import { defineConfig, type Plugin } from 'vite'
import { thirdPartyLicenses } from './licenses.ts'

const notice = 'Code generated from kit/console/web by npm run build. DO NOT EDIT.'
const licenses = 'THIRD-PARTY-LICENSES.txt'

/** Marks the bundle as generated, for people and for the tools that read .gitattributes, and adds its licences. */
function markGenerated(): Plugin {
  return {
    name: 'mark-generated',
    enforce: 'post',
    transformIndexHtml: (html) => html.replace('\n', `\n<!-- ${notice} -->\n`),
    generateBundle() {
      this.emitFile({ type: 'asset', fileName: licenses, source: thirdPartyLicenses() })
      this.emitFile({ type: 'asset', fileName: '.gitattributes', source: '* linguist-generated -diff -text\n' })
    },
  }
}

export default defineConfig({
  base: './',
  plugins: [vue(), markGenerated()],
  build: {
    outDir: '../dist',
    emptyOutDir: true,
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 700,
    modulePreload: false,
    rolldownOptions: { output: { postBanner: `/* ${notice} Licences: ${licenses} */` } },
  },
})
