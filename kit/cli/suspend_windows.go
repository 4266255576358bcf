package cli

// Windows has no job control.

func (*process) handleSuspends() {}

func inForeground(int) bool { return true }
