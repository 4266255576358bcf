package flowstate

import (
	"context"
	"log/slog"
	"os"
	"time"
)

// Windows ends a command's processes with the engine, so there are no orphans to keep track of.

func lockFor(*os.File, string) error { return nil }

func unlock(*os.File) {}

// AwaitOrphans returns at once.
func (*CommandLocks) AwaitOrphans(context.Context, time.Duration, *slog.Logger) error { return nil }

// Orphans returns none.
func (Flow) Orphans(string) map[string][]int { return nil }
