package digdag_test

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
)

var (
	commandsEnvironment = []string{"PW=s3cr3t '${a:b}", "BASE=base", "FROM_OUTSIDE=外"}
	commandsFiles       = []string{"資料 $x/in.yaml", "name: in\njobs: [{name: a, sh: cat here}]", "資料 $x/here", "included\n"}
)

// commandsFlow returns a flow of awkward commands, and what each job writes here and on Digdag, with ! at the end for a failure.
func commandsFlow() (f flow.Flow, want map[string]string) {
	f = flow.Flow{Name: "f", Timezone: "Asia/Tokyo", Concurrency: 4, Params: map[string]string{
		"V": "$${v}$$", "shell": "fish '$${a:b}", "workflow_name": "w", "null": "!include:x", "CITY": "東京",
		"undefined": "u", "print": "p", "Function": "f", "toString": "t", "EMPTY": "",
	}, Dates: map[string]flow.Date{
		"DAY": {Format: "%Y%m%d", Shift: "-1mo1d"},
		"ODD": {Format: "%m%m'}年%%T%R", Shift: "90min"},
		"ALL": {Format: "%Y %y %m %-m %B %b %h %d %-d %j %-j %H %-H %I %-I %p %P %M %-M %S %-S %A %a %u %w %G %g %V %-V %F %T %R %D"},
	}}
	out := map[string]string{"OUT": "out/${DAY}"}
	want = map[string]string{}
	for i, c := range []struct {
		job  flow.Job
		want string
	}{
		{flow.Job{Sh: `echo ${V} ${UNSET:-x} '$$' '${secret:k}' 順番`}, "${v}$$ x $$ ${secret:k} 順番\n"},
		{flow.Job{Sh: "cat <<'EOF'\n\t{\"a\": \"${V}\\\"}順\nEOF"}, "\t{\"a\": \"${V}\\\"}順\n"},
		{flow.Job{Sh: `echo $workflow_name $shell $null $JUNBAN_DATE $TZ $undefined$print$Function$toString ${EMPTY-unset}`}, "w fish '${a:b} !include:x 2027-01-02 Asia/Tokyo upft\n"},
		{flow.Job{Sh: `printenv CITY FROM_OUTSIDE JUNBAN_JOB`}, "東京\n外\nj3\n"},
		{flow.Job{Sh: `echo $ALL`}, "2027 27 01 1 January Jan Jan 02 2 002 2 03 3 03 3 AM am 00 0 00 0 Saturday Sat 6 6 2026 26 53 53 2027-01-02 03:00:00 03:00 01/02/27\n"},
		{flow.Job{Sh: `echo $PW $MIXED`, Params: map[string]string{"PW": "${PW}", "MIXED": "${BASE}/'${ODD}/${JUNBAN_DATE}/${V}", "BASE": "${BASE}2"}}, "s3cr3t '${a:b} base2/'0101'}年%T04:30/2027-01-02/${v}$$\n"},
		{flow.Job{Sh: `echo $OUT`, Params: map[string]string{"DAY": "${DAY}x", "OUT": "out/${DAY}"}}, "out/20261201x\n"},
		{flow.Job{Sh: `touch $OUT/a 出/c/d; ls out`, Params: out, Outputs: []string{"${OUT}/a", "出/c/d"}}, "20261201\n"},
		{flow.Job{Sh: "echo 1\nfalse\necho 2"}, "1\n!"},
		{flow.Job{Sh: "echo ${A:-1}; false; echo 2"}, "1\n!"},
		{flow.Job{Sh: "echo -n {1,2}; false | cat; echo 2"}, "{1,2}!"},
		{flow.Job{Sh: "false; echo 2", Shell: "/bin/sh -c"}, "2\n"},
		{flow.Job{Sh: "echo 1; x=$(false; echo 2); echo $x", Shell: "bash"}, "1\n!"},
		{flow.Job{Sh: "#!/usr/bin/env awk -f\nBEGIN { print ENVIRON[\"DAY\"] \"日\"; exit 3 }"}, "20261201日\n!"},
		{flow.Job{Sh: "cat"}, ""},
		{flow.Job{Sh: "echo read && cat"}, "read\n"},
		{flow.Job{Sh: "echo $(cat) read"}, "read\n"},
		{flow.Job{Sh: "#!/bin/sh\ncat"}, ""},
	} {
		c.job.Name = fmt.Sprint("j", i)
		f.Jobs, want[c.job.Name] = append(f.Jobs, c.job), c.want
	}
	f.Jobs, want["in/a"] = append(f.Jobs, flow.Job{Name: "in", Flow: commandsFiles[0]}), "included\n"
	return f, want
}

func outcome(output string, failed bool) string {
	if failed {
		return output + "!"
	}
	return output
}

// TestCommandsDoOnDigdagWhatTheyDoHere holds Digdag to the same results.
func TestWhatCommandsDoHere(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the commands are for a Unix shell")
	}
	for _, variable := range commandsEnvironment {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	f, want := commandsFlow()
	g := load(t, asJSON(t, f), commandsFiles...)
	assert.NotContains(t, string(export(t, g, false)), "s3cr3t")

	run, err := g.Open(flow.RunOptions{Scheduled: time.Date(2027, 1, 1, 18, 0, 0, 0, time.UTC)})
	require.NoError(t, err)
	report, _ := run.Execute(t.Context(), junban.Workflow{NoSync: true})
	got := map[string]string{}
	for result := range report.All() {
		if n, ok := flow.NodeOf(result.Task); ok && n.Command != "" {
			logs, err := g.Logs(run.ID, n.Path)
			require.NoError(t, err)
			var output []byte
			for _, log := range logs {
				output, err = os.ReadFile(log.File)
				require.NoError(t, err)
			}
			got[n.Name] = outcome(strings.ReplaceAll(string(output), "\n", ""), result.State != junban.Succeeded)
			want[n.Name] = strings.ReplaceAll(want[n.Name], "\n", "") // a log ends its last line
		}
	}
	assert.Equal(t, want, got)
}
