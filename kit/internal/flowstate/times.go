package flowstate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	timesVersion = 1
	timesDir     = "times"
	importedFile = "imported" // the runs that are older than the directory are in it
)

// TimeState is what has come of a time. It is empty for one of which nothing is known.
type TimeState string

// The states of a time.
const (
	Queued      TimeState = "queued"
	Running     TimeState = "running"
	Succeeded   TimeState = "succeeded"
	Failed      TimeState = "failed"
	Canceled    TimeState = "canceled"
	Interrupted TimeState = "interrupted"
	Missed      TimeState = "missed"
	Paused      TimeState = "paused"
)

// Time is what is known of one time that a flow is run for, as of its latest run. It outlives that run's files.
type Time struct {
	At      time.Time `json:"at"`
	State   TimeState `json:"state"`
	Run     string    `json:"run,omitempty"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	Reason  string    `json:"reason,omitempty"`
	Jobs    []string  `json:"jobs,omitempty"`   // some of those that failed
	Deaths  int       `json:"deaths,omitempty"` // starts in a row that stored no outcome

	OnSchedule bool `json:"onSchedule,omitempty"` // by the schedule of that day
	Due        bool `json:"due,omitempty"`        // a scheduler has seen it come
	Overdue    bool `json:"overdue,omitempty"`    // it did not run when it came, so a run for it makes it up
}

// noteDeath is for a time that no process is running. The count changes with the state, so it is the same however many see it.
func (t *Time) noteDeath() {
	if t.State == Running {
		t.State, t.Reason, t.Deaths = Interrupted, DiedReason, t.Deaths+1
	}
}

// Times are kept in a file for each day in UTC, so that years of them cost nothing to a run.
type storedTimes struct {
	Version int    `json:"version"`
	Times   []Time `json:"times"` // in order
}

func dayOf(t time.Time) string { return t.UTC().Format(time.DateOnly) }

func (f Flow) dayPath(day string) string { return f.Path(timesDir, day+".json") }

func (f Flow) readDay(day string) ([]Time, error) {
	var stored storedTimes
	switch err := ReadJSON(f.dayPath(day), timesVersion, &stored); {
	case errors.Is(err, ErrDamaged):
		return nil, fmt.Errorf("%s is damaged; delete it, and that day's times count as not run", f.dayPath(day))
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	return stored.Times, nil
}

// days lists the days that have a file, in order.
func (f Flow) days() (days []string, err error) {
	entries, err := os.ReadDir(f.Path(timesDir))
	for _, entry := range entries {
		if day, ok := strings.CutSuffix(entry.Name(), ".json"); ok && !strings.HasPrefix(day, ".") {
			days = append(days, day)
		}
	}
	return days, err
}

func findTime(times []Time, at time.Time) (int, bool) {
	return slices.BinarySearchFunc(times, at, func(t Time, at time.Time) int { return t.At.Compare(at) })
}

// Time returns what is known of one time.
func (f Flow) Time(at time.Time) (Time, error) {
	known := Time{At: at.UTC()}
	err := f.EachTime(at, at, func(t Time) bool {
		known = t
		return false
	})
	return known, err
}

// TimeReader returns [Flow.Time] for many times in order: it reads a day once, and so misses later changes to it.
func (f Flow) TimeReader() func(time.Time) (Time, error) {
	const wholeDay = 24 * time.Hour
	var day time.Time
	var known map[int64]Time
	var err error
	return func(at time.Time) (Time, error) {
		if start := at.Truncate(wholeDay); known == nil || !start.Equal(day) {
			day, known = start, map[int64]Time{}
			err = f.EachTime(day, day.Add(wholeDay-1), func(t Time) bool {
				known[t.At.Unix()] = t
				return true
			})
		}
		if t, ok := known[at.Unix()]; ok {
			return t, nil
		}
		return Time{At: at.UTC()}, err
	}
}

// EachTime calls visit with the known times from last back to first, until it returns false. It writes nothing.
func (f Flow) EachTime(first, last time.Time, visit func(Time) bool) (err error) {
	live, release := f.probe()
	defer release()
	days, read := []string{dayOf(first)}, f.readDay
	if isGone(f.Path(timesDir, importedFile)) {
		read = func(string) ([]Time, error) { return f.timesOfRuns() }
	} else if days[0] != dayOf(last) {
		days, err = f.days()
		days = slices.DeleteFunc(days, func(day string) bool { return day < dayOf(first) || day > dayOf(last) })
	}
	for _, day := range slices.Backward(days) {
		times, err := read(day)
		if err != nil {
			return err
		}
		for _, t := range slices.Backward(times) {
			if !live {
				t.noteDeath()
			}
			if !t.At.Before(first) && !t.At.After(last) && !visit(t) {
				return nil
			}
		}
	}
	return err
}

// timesOfRuns works the times out from the runs, for state that is older than they are.
func (f Flow) timesOfRuns() (times []Time, err error) {
	numbers, err := f.numbers()
	for _, n := range numbers {
		if info, err := f.Info(strconv.Itoa(n)); err == nil { // a damaged run must not stop all others
			t := Time{At: info.Scheduled.UTC(), State: Failed, Run: info.ID, Started: info.Started}
			// The first release took a bare date for the start of that day, whatever the schedule.
			hour, minute, second := info.Scheduled.Clock()
			if t.OnSchedule = info.TimeGiven && hour+minute+second == 0; info.Finished {
				t.State = Succeeded
			}
			times = append(times, t)
		}
	}
	slices.SortStableFunc(times, func(a, b Time) int { return b.Started.Compare(a.Started) })
	slices.SortStableFunc(times, func(a, b Time) int { return a.At.Compare(b.At) })
	return slices.CompactFunc(times, func(a, b Time) bool { return a.At.Equal(b.At) }), err
}

// importTimes must be called before a run's files are deleted.
func (f Flow) importTimes() error { return f.UpdateTimes(nil, nil) }

// UpdateTimes calls change with each of these times, which are in order, and stores the results.
func (f Flow) UpdateTimes(ats []time.Time, change func(*Time)) error {
	if err := f.makeDir(timesDir); err != nil {
		return err
	}
	lock := f.fileLock(timesDir, "lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if isGone(f.Path(timesDir, importedFile)) {
		if err := f.importLocked(); err != nil {
			return err
		}
	}
	return f.updateLocked(ats, change)
}

func (f Flow) fileLock(elem ...string) *flock.Flock {
	return NewLock(f.Path(elem...))
}

func (f Flow) importLocked() error {
	old, err := f.timesOfRuns()
	if err != nil {
		return err
	}
	ats := make([]time.Time, len(old))
	for i, t := range old {
		ats[i] = t.At
	}
	if err := f.updateLocked(ats, func(t *Time) {
		if i, _ := findTime(old, t.At); t.State == "" {
			*t = old[i]
		}
	}); err != nil {
		return err
	}
	return os.WriteFile(f.Path(timesDir, importedFile), nil, FileMode)
}

func (f Flow) updateLocked(ats []time.Time, change func(*Time)) error {
	for len(ats) > 0 {
		day := dayOf(ats[0])
		times, err := f.readDay(day)
		if err != nil {
			return err
		}
		for ; len(ats) > 0 && dayOf(ats[0]) == day; ats = ats[1:] {
			i, known := findTime(times, ats[0])
			if !known {
				times = slices.Insert(times, i, Time{At: ats[0].UTC()})
			}
			change(&times[i])
		}
		if err := WriteJSON(f.dayPath(day), storedTimes{timesVersion, times}); err != nil {
			return err
		}
	}
	return nil
}
