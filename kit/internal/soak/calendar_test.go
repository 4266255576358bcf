//go:build unix

package soak

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/runner"
)

// A calendar is a daily flow that captures a list of tables, fans out over them, and joins the items.
// What it must make is worked out here, and not by another run.
type calendar struct {
	project
	random *rand.Rand
	belongings

	times            []time.Time // the last few scheduled ones
	tables           map[string]int
	listed, dropped  []string
	version          int
	listHasOutput    bool // so its capture is kept beside that, and not in the journal
	itemsHaveOutputs bool
}

var regions = []string{"eu", "jp"}

func randomCalendar(random *rand.Rand, p project) *calendar {
	c := &calendar{
		project: p, random: random, belongings: newBelongings(p.Dir),
		tables: map[string]int{"users": 1, "orders": 1, "items": 1}, listed: []string{"users", "orders"}, dropped: []string{"items"},
		listHasOutput: random.IntN(2) == 0, itemsHaveOutputs: random.IntN(3) > 0,
	}
	c.Workers = 1 + random.IntN(4)
	last := time.Now().UTC().Truncate(time.Hour).Add(-12 * time.Hour) // no further time comes during the campaign
	for back := 2; back >= 0; back-- {
		c.times = append(c.times, last.AddDate(0, 0, -back))
	}
	return c
}

// In the commands, each piece is appended by a grandchild, which outlives a killed engine.
const calendarFlow = `name: calendar
schedule: "0 HOUR * * *"
catchup: 7d
concurrency: WORKERS
on_change: POLICY
params:
  OUT: out/${JUNBAN_DATE}
jobs:
  - name: list
    inputs: [tables]
    outputs: LIST_OUTPUTS
    capture: TABLES
    sh: |
      BEGAN
      while read -r table; do echo "$table"; LIST_COPY; PAUSE; done <tables
  - name: extract
    after: [list]
    for_each: {TABLE: "${TABLES}", REGION: [eu, jp]}
    inputs: ["sources/${TABLE}"]
    outputs: ITEM_OUTPUTS
    capture: ROWS
    sh: |
      BEGAN
      ITEM_START
      read -r source <"sources/$TABLE"
      (for piece in 0 1; do echo "$piece VERSION $JUNBAN_DATE $REGION $TABLE $source" >>"$OUT/$REGION-$TABLE"; PAUSE; done) &
      wait $!
      echo "$REGION $TABLE $source"
  - name: total
    after: [extract]
    inputs: TOTAL_INPUTS
    outputs: ["${OUT}/total/"]
    sh: |
      BEGAN
      mkdir "$OUT/total"
      for table in $TABLES; do cat "$OUT/eu-$table" "$OUT/jp-$table" >>"$OUT/total/all"; done
      echo "$ROWS" | sort >>"$OUT/total/rows"
on_success: echo "$JUNBAN_DATE" >>succeeded
on_failure: echo "$JUNBAN_EVENT $JUNBAN_DATE $JUNBAN_REASON" >>told
`

func choose(yes bool, a, b string) string {
	if yes {
		return a
	}
	return b
}

func (c *calendar) save() error {
	text := strings.NewReplacer(
		"HOUR", fmt.Sprint(c.times[0].Hour()), "WORKERS", fmt.Sprint(c.Workers), "VERSION", fmt.Sprint(c.version),
		"POLICY", choose(c.NoRecords, "keep", "rebuild"),
		"BEGAN", `echo "$JUNBAN_DATE $JUNBAN_RUN" >>began`, "PAUSE", "sleep 0.004",
		"LIST_OUTPUTS", choose(c.listHasOutput, `["${OUT}/list"]`, "[]"),
		"LIST_COPY", choose(c.listHasOutput, `echo "$table" >>"$OUT/list"`, ":"),
		"ITEM_OUTPUTS", choose(c.itemsHaveOutputs, `["${OUT}/${REGION}-${TABLE}"]`, "[]"),
		"TOTAL_INPUTS", choose(c.itemsHaveOutputs, `["${OUT}/{eu,jp}-*"]`, "[]"),
		"ITEM_START", choose(c.itemsHaveOutputs, ":", `mkdir -p "$OUT"; : >"$OUT/$REGION-$TABLE"`),
	).Replace(calendarFlow)
	files := map[string]string{flowFile: text, "tables": lines(c.listed)}
	for table, content := range c.tables {
		files["sources/"+table] = fmt.Sprintln(content)
	}
	err := os.MkdirAll(c.path("sources"), 0o777)
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(c.path(name), []byte(content), 0o666))
	}
	return err
}

func lines(all []string) string { return strings.Join(all, "\n") + "\n" }

func day(t time.Time) string { return t.Format(time.DateOnly) }

// expected returns what a time's directory must hold.
func (c *calendar) expected(at time.Time) tree {
	dir := "/" + day(at)
	files := tree{dir: "/", dir + "/total": "/"}
	if c.listHasOutput {
		files[dir+"/list"] = lines(c.listed)
	}
	var rows []string
	for _, table := range c.listed {
		for _, region := range regions {
			row := fmt.Sprint(region, " ", table, " ", c.tables[table])
			content := fmt.Sprintf("0 %[1]d %[2]s %[3]s\n1 %[1]d %[2]s %[3]s\n", c.version, day(at), row)
			files[dir+"/"+region+"-"+table] = content
			files[dir+"/total/all"] += content
			rows = append(rows, row)
		}
	}
	slices.Sort(rows)
	files[dir+"/total/rows"] = lines(rows)
	return files
}

// checkOutputs passes over the files that hold captures, and those of items that have gone if they were not declared.
func (c *calendar) checkOutputs(times []time.Time) error {
	files, err := c.outputs()
	if err != nil {
		return err
	}
	err = c.account(files)
	for name := range files {
		isDropped := slices.ContainsFunc(c.dropped, func(table string) bool { return strings.Contains(name, "-"+table) })
		if isDropped && (!c.itemsHaveOutputs || c.NoRecords || strings.Contains(name, "/.")) || strings.HasSuffix(name, ".captured") {
			delete(files, name)
		}
	}
	for _, at := range times {
		err = errors.Join(err, files.of(place{name: "out/" + day(at)}).compare(c.expected(at)))
	}
	return err
}

// edit changes a source, the items' command, or which tables there are. Each change can undo an earlier one.
func (c *calendar) edit() {
	switch c.random.IntN(4) {
	case 0:
		c.version ^= 1
	case 1:
		if len(c.dropped) > 0 && (len(c.listed) == 1 || c.random.IntN(2) == 0) {
			c.listed, c.dropped = append(c.listed, c.dropped[0]), c.dropped[1:]
		} else {
			for _, at := range c.times {
				for _, region := range regions {
					c.removed["/"+day(at)+"/"+region+"-"+c.listed[0]] = c.itemsHaveOutputs
				}
			}
			c.listed, c.dropped = c.listed[1:], append(c.dropped, c.listed[0])
		}
	default:
		c.tables[c.listed[c.random.IntN(len(c.listed))]] ^= 2
	}
}

// plantSome puts a file of the user's beside a time's outputs, and one into its finished directory.
func (c *calendar) plantSome(at time.Time) error {
	dir := filepath.Join("out", day(at), choose(c.random.IntN(2) == 0, "total", ""))
	if !isFinishedDir(c.path(dir)) {
		return nil
	}
	return c.plant(filepath.Join(dir, fmt.Sprint(mine, c.planted)))
}

// followFromBefore leaves the state as a server that stopped just before the first time would have.
func (c *calendar) followFromBefore() error {
	r := runner.New(runner.Config{Dir: c.Dir})
	file := runner.FlowFile{Loader: flow.Loader{AllowShell: true}, Path: c.path(flowFile)}
	err := r.Scheduler(func() ([]runner.Scheduled, error) { return []runner.Scheduled{file}, nil }).Pass(c.times[0].Add(-time.Hour))
	return errors.Join(err, r.Close())
}

// takeLog returns the lines that the flow's commands have added to a file since it was last taken.
func (c *calendar) takeLog(name string) []string {
	text, _ := os.ReadFile(c.path(name)) // there may be none
	os.Remove(c.path(name))
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}
