package flow

import (
	"context"
	"log/slog"
	"os"
	"os/exec"
)

// shellPath is looked up in PATH; Git for Windows has one.
const shellPath = "sh"

// Windows ends a command's processes with the engine, so there are no orphans to keep track of.

func lendLock(*os.File, *exec.Cmd, string) error { return nil }

func unlock(*os.File) {}

func (*commandLocks) awaitOrphans(context.Context, *slog.Logger) error { return nil }
