//go:build unix

package flow

const shellPath = "/bin/sh"
