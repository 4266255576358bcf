const digits = new Intl.NumberFormat('en')

/** Both languages group digits alike. */
export const count = (n: number) => digits.format(n)
