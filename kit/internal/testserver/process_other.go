//go:build !linux

package testserver

import "os/exec"

func dieWithParent(*exec.Cmd) {}

func dropRoot(*exec.Cmd, string) error { return nil }
