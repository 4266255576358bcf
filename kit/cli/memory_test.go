package cli

import (
	"math"
	"os"
	"path/filepath"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var garbage []byte

func TestCollectionIsDeferredOnlyOnce(t *testing.T) {
	t.Setenv("GOGC", "")
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
	settings := func() [2]uint64 {
		samples := []metrics.Sample{{Name: "/gc/gogc:percent"}, {Name: "/gc/gomemlimit:bytes"}}
		metrics.Read(samples)
		return [2]uint64{samples[0].Value.Uint64(), samples[1].Value.Uint64()}
	}
	file := filepath.Join(t.TempDir(), "f.yaml")
	require.NoError(t, os.WriteFile(file, make([]byte, 1<<20), 0o600))
	before := settings()
	for _, endsIt := range []func(loaded func()){
		func(func()) { garbage = make([]byte, 1<<20) },
		func(loaded func()) { loaded() }, // having taken little memory
	} {
		deferredCollection = sync.Once{}
		loaded := deferCollection(file)
		require.Eventually(t, func() bool {
			endsIt(loaded)
			return settings() == before
		}, time.Minute, time.Millisecond)
		deferCollection(file)
		require.Equal(t, before, settings())
	}
}
