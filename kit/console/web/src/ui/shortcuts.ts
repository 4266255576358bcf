import { onMounted, onUnmounted } from 'vue'

export const MOD = /Mac|iPhone|iPad/.test(navigator.userAgent) ? '⌘' : 'Ctrl'

/** These work in a text field too; other keys belong to the field. */
const WHILE_TYPING = new Set(['mod+s', 'mod+enter'])

/** Listens on the window while the component lives. */
export function useWindowEvent<K extends keyof WindowEventMap>(name: K, listener: (event: WindowEventMap[K]) => void) {
  onMounted(() => addEventListener(name, listener))
  onUnmounted(() => removeEventListener(name, listener))
}

/** Binds keys such as "l", "mod+z" and "mod+shift+z" while the component lives and no dialog is open. */
export function useShortcuts(actions: Partial<Record<string, () => unknown>>): void {
  useWindowEvent('keydown', (event) => {
    if (event.altKey || event.isComposing || document.querySelector('dialog[open]')) return
    const modifiers = event.ctrlKey || event.metaKey ? (event.shiftKey ? 'mod+shift+' : 'mod+') : ''
    const keys = modifiers + event.key.toLowerCase()
    const typing = event.target instanceof Element && event.target.matches('input, textarea, select')
    const action = actions[keys]
    if (!action || (typing && !WHILE_TYPING.has(keys))) return
    event.preventDefault()
    action()
  })
}
