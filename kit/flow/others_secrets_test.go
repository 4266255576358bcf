package flow_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/junban/junban"
)

func TestWhichSecretsOfTheFlowBesideAreMasked(t *testing.T) {
	const jobs, secrets = "name: other\njobs: [{name: a, sh: x}]\n", "secrets: [PW]\n"
	padding := strings.Repeat("# a comment\n", 10_000)
	inUTF16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(jobs + secrets)
	require.NoError(t, err)
	for name, c := range map[string]struct{ other, value, want string }{
		"in JSON":                    {`{"name": "other", "secrets" : ["PW"], "jobs": [{"name": "a", "sh": "x"}]}`, "1234", "***"},
		"in UTF-16":                  {inUTF16, "1234", "***"},
		"at the end of a large flow": {jobs + padding + secrets, "1234", "***"},
		"too short to hide":          {jobs + secrets, "1", "1"},
		"in data":                    {"open_jobs: 3\n" + secrets, "1234", "1234"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("PW", c.value)
			p := newProject(t, `{name: f, jobs: [{name: a, sh: 'echo "<$PW>"', capture: C}, {name: b, after: [a], sh: 'echo "$C" | tee got'}]}`)
			p.write("other.yaml", c.other)
			var log strings.Builder
			_, err := p.open(afresh).Execute(t.Context(), junban.Workflow{NoSync: true, Logger: slog.New(slog.NewTextHandler(&log, nil))})
			require.NoError(t, err)
			assert.Contains(t, log.String(), "<"+c.want+">")
			assert.Equal(t, "<"+c.value+">\n", p.read("got"), "a capture is not masked")
		})
	}
}
