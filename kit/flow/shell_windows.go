package flow

// shellPath is looked up in PATH; Git for Windows has one.
const shellPath = "sh"
