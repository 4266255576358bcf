package flowstate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
)

const announcementVersion = 1

// An Announcement is what a run in progress tells others of its outputs.
type Announcement struct {
	Version int               `json:"version"`
	Flow    string            `json:"flow"` // its file
	Run     string            `json:"run"`
	Alive   string            `json:"alive"`   // the file that its Tracker keeps locked
	Outputs map[string]string `json:"outputs"` // by path, a digest of what each is made from
}

// Announce waits until no run in progress makes one of the outputs from something else, and then keeps such runs waiting
// until release is called. Runs meet in the state directory that the user named, or else in the state beside each of
// dirs that can be written. A run holds nothing while it waits, so none can wait for another in a circle.
// The run must be tracked.
func (f Flow) Announce(ctx context.Context, dirs []string, own Announcement, waiting func(other Announcement, path string)) (release func(), err error) {
	own.Version, own.Alive = announcementVersion, f.Path(aliveFile)
	data, _ := json.Marshal(own) // it is only text
	places, name := f.announcementDirs(dirs), fmt.Sprintf("%x.json", sha256.Sum256([]byte(own.Alive)))
	release = func() {
		for _, place := range places {
			_ = os.Remove(filepath.Join(place, name))
		}
	}
	for release(); ; { // an earlier run of this flow may have died
		conflicting, other, path := findConflict(places, own)
		if conflicting == "" {
			publish(places, name, data)
			if conflicting, other, path = findConflict(places, own); conflicting == "" {
				return release, nil
			}
			release() // two that come at once may both give way
		}
		waiting(other, path)
		for live := true; live; live = !isGone(conflicting) && other.isLive() {
			const poll = 50 * time.Millisecond
			select {
			case <-ctx.Done():
				return nil, ctx.Err()
			case <-time.After(poll + rand.N(poll)):
			}
		}
	}
}

func (f Flow) announcementDirs(dirs []string) (places []string) {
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

// publish passes over a place that cannot be written. Nothing is flushed, since no run outlives a power cut.
func publish(places []string, name string, data []byte) {
	for _, place := range places {
		if path := filepath.Join(place, name); os.WriteFile(path+".new", data, FileMode) == nil {
			_ = os.Rename(path+".new", path)
		}
	}
}

func (a Announcement) isLive() bool {
	lock := flock.New(a.Alive, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && err == nil
}

func findConflict(places []string, own Announcement) (file string, other Announcement, path string) {
	for _, place := range places {
		entries, _ := os.ReadDir(place)
		for _, entry := range entries {
			file, other = filepath.Join(place, entry.Name()), Announcement{}
			if filepath.Ext(file) != ".json" || ReadJSON(file, announcementVersion, &other) != nil || other.Alive == own.Alive || !other.isLive() {
				continue
			}
			if path = cmp.Or(firstOverlap(own.Outputs, other.Outputs), firstOverlap(other.Outputs, own.Outputs)); path != "" {
				return file, other, path
			}
		}
	}
	return "", Announcement{}, ""
}

// firstOverlap returns an output of ours that they make from something else, or that lies inside one of theirs.
func firstOverlap(ours, theirs map[string]string) (first string) {
	for path, digest := range ours {
		for at := path; at != filepath.Dir(at) && (first == "" || path < first); at = filepath.Dir(at) {
			if other, made := theirs[at]; made && (at != path || other != digest) {
				first = path
			}
		}
	}
	return first
}
