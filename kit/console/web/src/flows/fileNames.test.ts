import { expect, test } from 'vitest'
import { fileFor } from './fileNames'

test.each([
  ['Nightly ETL', 'nightly-etl.yaml'],
  ['売上データ 集計', '売上データ-集計.yaml'],
  ['../a/b', 'a-b.yaml'],
  ['???', 'flow.yaml'],
  [`a${'𠮷'.repeat(70)}`, `a${'𠮷'.repeat(49)}.yaml`],
])('%s', (name, file) => {
  expect(fileFor(name, '.yaml')).toBe(file)
})
