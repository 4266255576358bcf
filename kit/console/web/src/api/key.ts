// “junban serve” hands the page a key in its address, and wants it with each request. Unlike a cookie, what is stored
// here is kept from the other ports of this host.
const NAME = 'junban.key'

let given: string | undefined

/** Moves the key, if there is one, from the address to storage. Call it before the router reads the address. */
export function takeKey(): void {
  given = /^#key=(\w+)$/.exec(location.hash)?.[1]
  if (!given) return
  history.replaceState(null, '', location.pathname)
  try {
    localStorage.setItem(NAME, given)
    given = undefined
  } catch {
    // The key then lasts as long as the page.
  }
}

/** Read each time, so that signing in again in another tab lets this one save its edits. */
export function key(): string | undefined {
  try {
    return given ?? localStorage.getItem(NAME) ?? undefined
  } catch {
    return undefined
  }
}
