package localfs

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/junban/junban/internal/output"
)

func TestRecordsThatWaitForTheDiskShareAFlushThatBeginsAfterThem(t *testing.T) {
	defer func(old func(*os.File) error) { syncFile = old }(syncFile)
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		flushes, flushed, failure := 0, map[string]bool{}, errors.New("the disk failed")
		dir := t.TempDir()
		syncFile = func(*os.File) error {
			seen := new(FS).Ledger(dir)
			assert.NoError(t, seen.Refresh())
			time.Sleep(time.Second)
			mu.Lock()
			defer mu.Unlock()
			for key := range seen.records.all {
				flushed[key] = true
			}
			flushes++
			return failure
		}
		ledger := new(FS).Ledger(dir)
		var savers sync.WaitGroup
		for i := range 100 {
			savers.Go(func() {
				assert.ErrorIs(t, ledger.Save(t.Context(), []output.Change{{Key: fmt.Sprint(i), Record: "r"}}, true), failure)
				mu.Lock()
				defer mu.Unlock()
				assert.True(t, flushed[fmt.Sprint(i)])
			})
			synctest.Wait()
		}
		savers.Wait()
		assert.Equal(t, flushesAtOnce+1, flushes)
	})
}
