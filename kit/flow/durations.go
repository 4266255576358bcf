package flow

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day                = 24 * time.Hour
	defaultGrace       = 3 * time.Second
	defaultHookTimeout = 5 * time.Minute
)

// Timing is a flow's durations, with their defaults. Zero means none.
type Timing struct {
	Catchup, LateAfter, Keep, Grace, HookTimeout time.Duration
}

// Timing returns the flow's durations. One that is a fault of the flow counts as not given.
func (f *Flow) Timing() Timing {
	read := func(text string) time.Duration {
		d, _ := ParseDuration(text)
		return d
	}
	return Timing{
		Catchup: read(f.Catchup), LateAfter: read(f.LateAfter), Keep: read(f.Keep),
		Grace: cmp.Or(read(f.Grace), defaultGrace), HookTimeout: cmp.Or(read(f.HookTimeout), defaultHookTimeout),
	}
}

// IsPaused reports whether the document says paused: true.
func (f *Flow) IsPaused() bool { return f.Paused != nil && *f.Paused }

var (
	durationPart  = regexp.MustCompile(`^(\d+(?:\.\d+)?)([a-z]+)`)
	onlyM         = regexp.MustCompile(`^[\d. ]+m$`)
	durationUnits = map[string]time.Duration{
		"w": 7 * day, "week": 7 * day, "d": day, "day": day, "h": time.Hour, "hour": time.Hour,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute, "s": time.Second, "second": time.Second, "ms": time.Millisecond,
	}
)

// ParseDuration reads a duration above zero and up to 100 years, such as 90s, 1h30m or 3d. A day is 24 hours.
func ParseDuration(text string) (total time.Duration, ok bool) {
	const longest = 36500 * day
	for rest := strings.Join(strings.Fields(foldWord(text)), ""); rest != ""; {
		part := durationPart.FindStringSubmatch(rest)
		if part == nil {
			return 0, false
		}
		name := part[2]
		if len(name) > len("ms") {
			name = strings.TrimSuffix(name, "s")
		}
		count, _ := strconv.ParseFloat(part[1], 64)
		length := count * float64(durationUnits[name])
		if durationUnits[name] == 0 || length > float64(longest-total) {
			return 0, false
		}
		total, rest = total+time.Duration(length), rest[len(part[0]):]
	}
	return total, total > 0
}

// MayMeanMonths reports a duration such as 6m. As an age to prune by, the wrong guess would delete months of logs.
func MayMeanMonths(text string) bool { return onlyM.MatchString(foldWord(text)) }

func (doc *document) checkTiming(found *problemList) {
	for _, limit := range []struct{ key, text, example, most string }{
		{"catchup", doc.Catchup, "12h or 3d", "366d"}, {"late_after", doc.LateAfter, "30m or 2h", "366d"}, {"keep", doc.Keep, "12h or 30d", "36500d"},
		{"grace", doc.Grace, "30s or 2m", "1d"}, {"hook_timeout", doc.HookTimeout, "30s or 10m", "7d"},
	} {
		d, ok := ParseDuration(limit.text)
		most, _ := ParseDuration(limit.most)
		switch at := doc.lines.at(limit.key); {
		case limit.text == "" || doc.lines.wasMisread(limit.key):
		case !ok || d > most:
			found.add(at, "%s must be a duration above zero and up to %s, with its unit, such as %s, not %q", limit.key, limit.most, limit.example, limit.text)
		case limit.key == "keep" && MayMeanMonths(limit.text):
			found.add(at, "keep %q could mean months or minutes; write days, such as 180d, or min", limit.text)
		}
	}
}

// timing is that of the nearest flow which sets each of grace and hook_timeout.
func (in *include) timing() Timing {
	var nearest Flow
	for ; in != nil; in = in.parent {
		nearest.Grace, nearest.HookTimeout = cmp.Or(nearest.Grace, in.doc.Grace), cmp.Or(nearest.HookTimeout, in.doc.HookTimeout)
	}
	return nearest.Timing()
}
