import { computed, ref, shallowRef } from 'vue'
import { api, ApiError, failedWith } from '../api/client'
import { info } from '../api/info'
import { flowChanges } from '../api/live'
import type { FlowContent, FlowFile } from '../api/types'
import { useResource } from '../api/useResource'
import { t } from '../i18n'
import { documentOf, draftOf, type Draft } from './draft'
import { firstMistake, resets } from './typing'
import { useUndo } from './undo'

const CHECK_PAUSE_MS = 400
/** A longer text would not fit in a request beside its flow. Its saves patch the file as it was last saved. */
const MAX_BASE_LENGTH = 2_000_000
const MAX_UNCONFIRMED = 4
const EMPTY = draftOf({ name: '', jobs: [] })

interface Save {
  sent: FlowContent
  draft: Draft
}

/** A flow file, the user's unsaved edits of its graph or of its text, and how they stand to what is on disk. */
export function useFlowFile(name: string) {
  const file = shallowRef<FlowFile>()
  const edits = useUndo(EMPTY)
  const savedDraft = shallowRef(EMPTY)
  const source = ref('')
  /** The file was changed or removed by someone else while there were edits. */
  const conflict = ref(false)
  /** The text that the undo history begins from. */
  let base = ''
  /** Saves that got no answer, and may have been made all the same. */
  let unconfirmed: Save[] = []
  let writing = false
  let lastSave: Promise<unknown> = Promise.resolve()

  const graphEdited = computed(() => edits.present.value !== savedDraft.value || firstMistake.value !== undefined)
  const sourceEdited = computed(() => file.value !== undefined && source.value !== file.value.source)
  const edited = computed(() => graphEdited.value || sourceEdited.value)
  const shown = (): FlowContent =>
    sourceEdited.value || !file.value?.flow ? { source: source.value } : { flow: documentOf(edits.present.value) }

  /** What is shown, as a save takes it. */
  function content(): FlowContent {
    if (firstMistake.value) throw new Error(firstMistake.value)
    const now = shown()
    if ('source' in now || base.length > MAX_BASE_LENGTH) return now
    return { ...now, base, renamed: Object.fromEntries(edits.present.value.renamed) }
  }

  function adopt(loaded: FlowFile) {
    file.value = loaded
    source.value = base = loaded.source
    savedDraft.value = loaded.flow ? draftOf(loaded.flow) : EMPTY
    edits.reset(savedDraft.value)
    resets.value++
    conflict.value = false
    unconfirmed = []
  }

  /** What was typed while the request was on its way is kept, as a further edit. */
  function confirm({ sent, draft }: Save, saved: FlowFile) {
    if ('source' in sent) {
      const typed = source.value
      adopt(saved)
      source.value = typed
    } else {
      file.value = saved
      source.value = saved.source
      savedDraft.value = draft
      conflict.value = false
      unconfirmed = []
    }
  }

  async function saveThatGave({ revision }: FlowFile) {
    for (const save of unconfirmed) if ((await api.check(name, save.sent)).revision === revision) return save
    return undefined
  }

  async function load() {
    const before = file.value
    const loaded = await api.flow(name).catch((thrown: unknown) => {
      if (file.value && (failedWith(thrown, 'not_found') || failedWith(thrown, 'invalid'))) conflict.value = true
      throw thrown
    })
    const unchanged = loaded.revision === before?.revision
    const own = unchanged || writing ? undefined : await saveThatGave(loaded)
    if (writing || file.value !== before) return
    if (unchanged) {
      file.value = loaded // Its problems also depend on the flows that it includes.
      conflict.value = false
    } else if (own) confirm(own, loaded)
    else if (edited.value) conflict.value = true
    else adopt(loaded)
  }
  const { error, refresh } = useResource(load, [flowChanges])

  const flow = computed(() => edits.present.value.flow)
  const { data: checked } = useResource(
    async () => (file.value && (info.can.edit || flow.value.schedule) ? api.check(name, shown()) : undefined),
    [file, flow, source],
    CHECK_PAUSE_MS,
  )
  const problems = computed(() => (edited.value ? checked.value?.problems : undefined) ?? file.value?.problems ?? [])
  const nextTimes = computed(() => checked.value?.next ?? [])

  async function write(): Promise<void> {
    const [save, revision] = [{ sent: content(), draft: edits.present.value }, file.value?.revision]
    edits.endGesture()
    unconfirmed = [save, ...unconfirmed].slice(0, MAX_UNCONFIRMED)
    try {
      writing = true
      confirm(save, await api.save(name, save.sent, revision).finally(() => (writing = false)))
    } catch (thrown) {
      // The file tells whether this save, or an earlier one, went through.
      await load().catch(() => undefined)
      if (file.value?.revision === revision) throw thrown
      if (edited.value) await write()
    }
  }

  /** Leaves the file as it is shown, or throws. So what is run after it is what is on the screen. */
  async function saveNow() {
    if (!edited.value || conflict.value || unconfirmed.length > 0) {
      const seen = [savedDraft.value, unconfirmed.length] as const
      await load()
      if (savedDraft.value !== seen[0] && seen[1] === 0) throw new Error(t.fileReloaded)
    }
    if (conflict.value) throw new ApiError({ code: 'conflict', error: t.fileChanged })
    if (edited.value) await write()
  }

  const save = () => (lastSave = lastSave.then(saveNow, saveNow))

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
