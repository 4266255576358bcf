import { computed, ref, shallowReactive } from 'vue'

/** Why the text in each of some fields is not in the draft. While there is any, the flow is neither saved nor savable. */
export const mistakes = shallowReactive(new Map<symbol, string>())
export const firstMistake = computed(() => mistakes.values().next().value)

/** Counts the times that the fields were told to show the draft again. */
export const resets = ref(0)
