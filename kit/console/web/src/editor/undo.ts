import { computed, shallowRef } from 'vue'

export const MAX_UNDO_STEPS = 200

/** A value with its past and, after an undo, its future. */
export function useUndo<T>(initial: T) {
  const state = shallowRef({ past: [] as T[], present: initial, future: [] as T[] })
  let lastGesture: string | undefined

  function settle(past: T[], present: T, future: T[], gesture?: string) {
    state.value = { past, present, future }
    lastGesture = gesture
  }

  return {
    present: computed(() => state.value.present),
    canUndo: computed(() => state.value.past.length > 0),
    canRedo: computed(() => state.value.future.length > 0),

    /** Changes in a row that name the same gesture, such as typing in one field, are undone together. */
    commit: (next: T, gesture?: string) => {
      const { past, present } = state.value
      if (next === present) return
      const continued = gesture !== undefined && gesture === lastGesture
      settle(continued ? past : [...past, present].slice(-MAX_UNDO_STEPS), next, [], gesture)
    },
    endGesture: () => {
      lastGesture = undefined
    },
    undo: () => {
      const { past, present, future } = state.value
      const previous = past.at(-1)
      if (previous !== undefined) settle(past.slice(0, -1), previous, [present, ...future])
    },
    redo: () => {
      const { past, present, future } = state.value
      const [next, ...rest] = future
      if (next !== undefined) settle([...past, present], next, rest)
    },
    reset: (value: T) => {
      settle([], value, [])
    },
  }
}

export type Undo<T> = ReturnType<typeof useUndo<T>>
