package localfs

import (
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/testkit"
)

// Random bytes never pass the CRCs, so this saves real records, each a line of key=value, and then damages the file.
// It must read as it stood after some save, and may lose only what the damage reaches. Only a short file, or one that
// ends in zeros, may lose anything without an error.
func FuzzADamagedLedgerNeverGivesARecordThatWasNotSaved(f *testing.F) {
	lines := "a=1\nb=" + strings.Repeat("x", 600) + "\na=\n\x00big=" + strings.Repeat("d", 40) + "\n=2\nb=3"
	for _, at := range []uint16{0, 14, 24, 30, 45, 512, 700, 1000} {
		for _, patch := range []string{"", "\x00", "\xff", strings.Repeat("\x00", 1000)} {
			f.Add(lines, at, patch, at%4 == 0)
		}
	}
	f.Fuzz(func(t *testing.T, lines string, at uint16, patch string, endsThere bool) {
		dir := t.TempDir()
		path, follower := filepath.Join(dir, ledgerName), new(FS).Ledger(dir)
		states, ends, saved := []map[string]string{{}}, []int{0}, ""
		for line := range strings.SplitSeq(lines, "\n") {
			if len(saved)+len(line) > smallLedger/2 || len(ends) > 16 { // a rewrite would drop records of outputs that are not there
				break
			}
			key, value, _ := strings.Cut(line, "=")
			require.NoError(t, new(FS).Ledger(dir).Save(t.Context(), []output.Change{{Key: key, Record: value}}, false))
			state := maps.Clone(states[len(states)-1])
			state[key], saved = value, testkit.Read(t, path)
			states, ends = append(states, state), append(ends, len(saved))
			require.NoError(t, follower.Refresh())
			require.Equal(t, state, maps.Collect(follower.records.all), "a reader that follows the appends")
		}

		start := int(at) % (len(saved) + 1)
		damaged := saved[:start] + patch
		if !endsThere {
			damaged += saved[min(len(saved), len(damaged)):]
		}
		testkit.Write(t, path, damaged)
		got, err := contents(dir)
		if err != nil {
			require.ErrorContains(t, err, path)
			require.False(t, strings.HasPrefix(saved, damaged), "a kill is no damage")
			return
		}
		if start < headerSize && len(damaged) >= headerSize && len(saved) >= headerSize { // any bytes will do after the magic
			saved = saved[:len(ledgerMagic)] + damaged[len(ledgerMagic):headerSize] + saved[headerSize:]
		}
		whole := 0
		for whole+1 < len(ends) && strings.HasPrefix(damaged, saved[:ends[whole+1]]) {
			whole++
		}
		require.Equal(t, states[whole], got)
		if whole+1 < len(ends) && len(damaged) >= ends[whole+1] {
			require.True(t, allZero([]byte(damaged[ends[whole+1]-1:])), "records were dropped without an error")
		}
	})
}
