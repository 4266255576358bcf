// Package tick repeats work in step with the clock.
package tick

import (
	"context"
	"time"
)

// Every calls do at each multiple of interval by the clock, until ctx ends.
func Every(ctx context.Context, interval time.Duration, do func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(time.Now().Truncate(interval).Add(interval))):
			do()
		}
	}
}
