import { shallowReactive, watch } from 'vue'
import { language } from '../ui/preferences'
import { en, type Messages } from './en'
import { ja } from './ja'

export { count } from './count'

/** The words of the chosen language. */
export const t = shallowReactive<Messages>({ ...en })
watch(language, (chosen) => Object.assign(t, { en, ja }[chosen]), { immediate: true, flush: 'sync' })
