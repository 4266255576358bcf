package flowstate

import (
	"context"
	"log/slog"
	"os"
	"os/exec"
)

// Windows ends a command's processes with the engine, so there are no orphans to keep track of.

func lendLock(*os.File, *exec.Cmd, string) error { return nil }

func unlock(*os.File) {}

// AwaitOrphans returns at once.
func (*CommandLocks) AwaitOrphans(context.Context, *slog.Logger) error { return nil }
