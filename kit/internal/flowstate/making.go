package flowstate

import (
	"context"
	cryptorand "crypto/rand"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const makingVersion = 1

// Making is what a run in progress tells others of its outputs.
type Making struct {
	Version int               `json:"version"`
	Flow    string            `json:"flow"` // its file
	Run     string            `json:"run"`
	Outputs map[string]string `json:"outputs"` // by path, a digest of what each is made from
}

// Announce waits until no run in progress makes one of the outputs from something else, and then keeps such runs waiting
// until release is called. Runs meet in the state directory that the user named, or else in the state beside each of
// dirs that can be written. A run holds nothing while it waits, so none can wait for another in a circle.
func (f Flow) Announce(ctx context.Context, dirs []string, own Making, waiting func(other Making, path string)) (release func(), err error) {
	own.Version = makingVersion
	data, _ := json.Marshal(own) // it is only text
	places := f.meetingPlaces(dirs)
	for {
		rival, other, path := findRival(places, own, "")
		if rival == "" {
			name := cryptorand.Text()
			release = publish(places, name, data)
			if rival, other, path = findRival(places, own, name); rival == "" {
				return release, nil
			}
			release() // two that come at once may both give way
		}
		waiting(other, path)
		for live := true; live; live = isLive(rival) {
			const poll = 50 * time.Millisecond
			select {
			case <-ctx.Done():
				return nil, ctx.Err()
			case <-time.After(poll + rand.N(poll)):
			}
		}
	}
}

func (f Flow) meetingPlaces(dirs []string) (places []string) {
	const name = "making"
	if f.Dir.State != "" {
		place := filepath.Join(f.Dir.State, name)
		_ = os.MkdirAll(place, DirMode) // the run has just stored itself there
		return []string{place}
	}
	for _, dir := range dirs {
		if d, err := Locate(dir, ""); err == nil && !slices.Contains(places, d.Path(name)) && d.Make(name) == nil {
			places = append(places, d.Path(name))
		}
	}
	return places
}

// publish passes over a place that cannot be written. The list is apart from its lock, which on Windows keeps readers out.
func publish(places []string, name string, data []byte) (release func()) {
	var locks []*flock.Flock
	for _, place := range places {
		stem := filepath.Join(place, name)
		lock := NewLock(stem + ".lock")
		if locks = append(locks, lock); lock.Lock() == nil && os.WriteFile(stem+".new", data, FileMode) == nil {
			_ = patiently(func() error { return os.Rename(stem+".new", stem+".json") })
		}
	}
	return func() {
		for _, lock := range locks {
			lock.Close()
			withdraw(strings.TrimSuffix(lock.Path(), ".lock"))
		}
	}
}

func withdraw(stem string) {
	for _, suffix := range []string{".json", ".new", ".lock"} {
		_ = os.Remove(stem + suffix)
	}
}

// isLive tidies up after a run that has died.
func isLive(stem string) bool {
	lock := flock.New(stem+".lock", flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	if lock.Close(); free || errors.Is(err, os.ErrNotExist) {
		withdraw(stem)
	}
	return !free && err == nil
}

func findRival(places []string, own Making, ownName string) (stem string, other Making, path string) {
	for _, place := range places {
		entries, _ := os.ReadDir(place)
		for _, entry := range entries {
			name, isList := strings.CutSuffix(entry.Name(), ".json")
			stem, other = filepath.Join(place, name), Making{}
			if !isList || name == ownName || !isLive(stem) || ReadJSON(stem+".json", makingVersion, &other) != nil {
				continue
			}
			if path = firstClash(own.Outputs, other.Outputs); path == "" {
				path = firstClash(other.Outputs, own.Outputs)
			}
			if path != "" {
				return stem, other, path
			}
		}
	}
	return "", Making{}, ""
}

// firstClash returns an output of ours that they make from something else, or that lies inside one of theirs.
func firstClash(ours, theirs map[string]string) (first string) {
	for path, digest := range ours {
		for at := path; at != filepath.Dir(at) && (first == "" || path < first); at = filepath.Dir(at) {
			if other, made := theirs[at]; made && (at != path || other != digest) {
				first = path
			}
		}
	}
	return first
}
