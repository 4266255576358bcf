import { computed, ref, shallowRef } from 'vue'
import { api, failedWith } from '../api/client'
import { info } from '../api/info'
import { flowChanges } from '../api/live'
import type { FlowContent, FlowFile } from '../api/types'
import { useResource } from '../api/useResource'
import { documentOf, draftOf } from './draft'
import { useUndo } from './undo'

const CHECK_PAUSE_MS = 400
const EMPTY = draftOf({ name: '', jobs: [] })

/** A flow file, the user's unsaved edits of its graph or of its text, and how they stand to what is on disk. */
export function useFlowFile(name: string) {
  const file = shallowRef<FlowFile>()
  const edits = useUndo(EMPTY)
  const savedDraft = shallowRef(EMPTY)
  const source = ref('')
  /** The file was changed or removed by someone else while there were edits. */
  const conflict = ref(false)
  let saving: Promise<void> | undefined

  const graphEdited = computed(() => edits.present.value !== savedDraft.value)
  const sourceEdited = computed(() => file.value !== undefined && source.value !== file.value.source)
  const edited = computed(() => graphEdited.value || sourceEdited.value)
  const content = (): FlowContent =>
    sourceEdited.value || !file.value?.flow ? { source: source.value } : { flow: documentOf(edits.present.value) }

  function adopt(loaded: FlowFile) {
    file.value = loaded
    source.value = loaded.source
    savedDraft.value = loaded.flow ? draftOf(loaded.flow) : EMPTY
    edits.reset(savedDraft.value)
    conflict.value = false
  }

  const { error, refresh } = useResource(async () => {
    const before = file.value
    const loaded = await api.flow(name).catch((thrown: unknown) => {
      if (file.value && (failedWith(thrown, 'not_found') || failedWith(thrown, 'invalid'))) conflict.value = true
      throw thrown
    })
    if (saving || file.value !== before) return
    if (loaded.revision === before?.revision) {
      file.value = loaded // Its problems also depend on the flows that it includes.
      conflict.value = false
    } else if (edited.value) conflict.value = true
    else adopt(loaded)
  }, [flowChanges])

  const flow = computed(() => edits.present.value.flow)
  const { data: checked } = useResource(
    async () => (file.value && info.can.edit ? api.check(name, content()) : undefined),
    [file, flow, source],
    CHECK_PAUSE_MS,
  )
  const problems = computed(() => (edited.value ? checked.value?.problems : undefined) ?? file.value?.problems ?? [])
  const nextTimes = computed(() => checked.value?.next ?? [])

  async function write() {
    const [sent, draft] = [content(), edits.present.value]
    edits.endGesture()
    try {
      const saved = await api.save(name, sent, file.value?.revision)
      // What was typed while the request was on its way is kept, as a further edit.
      const typed = source.value
      if ('source' in sent) {
        adopt(saved)
        if (typed !== sent.source) source.value = typed
      } else {
        file.value = saved
        source.value = saved.source
        savedDraft.value = draft
      }
    } catch (thrown) {
      if (failedWith(thrown, 'conflict')) conflict.value = true
      throw thrown
    }
  }

  async function save() {
    while (saving) await saving
    if (edited.value) await (saving = write().finally(() => (saving = undefined)))
  }

  /** Drops the edits, for what is on disk now. */
  async function revert() {
    if (file.value) adopt(file.value)
    await refresh()
  }

  return {
    file,
    error,
    refresh,
    edits,
    source,
    graphEdited,
    sourceEdited,
    edited,
    conflict,
    problems,
    nextTimes,
    content,
    save,
    revert,
  }
}
