//go:build unix

package proc

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
)

// A note is a line in a lock file that tells how to find the processes of a command
// in progress, since not all of them inherit the lock. When the command has ended, the
// line is blanked and used again. Notes are not flushed: a power cut ends the processes too.
type note struct {
	token   uint64 // in the command's environment, for processes that leave its group
	system  uint64 // where the numbers below mean something
	group   int    // 0 until the command has started
	session int
	started uint64 // of the group's leader
}

const (
	noteFormat    = "command 1 %x %x %d %d %d" // 1 is the version
	noteWidth     = 88
	tokenVariable = "JUNBAN_COMMAND"
)

var thisSystem = sync.OnceValue(func() uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(systemName()))
	return hash.Sum64()
})

func (n note) tokenText() string { return fmt.Sprintf("%016x", n.token) }

var blankLine = fmt.Appendf(nil, "%*s\n", noteWidth-1, "")

func (n note) line() []byte {
	line := fmt.Appendf(make([]byte, 0, noteWidth), noteFormat, n.token, n.system, n.group, n.session, n.started)
	return append(line, blankLine[len(line):]...)
}

func parseNotes(text []byte) (notes []note) {
	for line := range bytes.Lines(text) {
		var n note
		if _, err := fmt.Sscanf(string(line), noteFormat, &n.token, &n.system, &n.group, &n.session, &n.started); err == nil {
			notes = append(notes, n)
		}
	}
	return notes
}

// A slot is the place of one note.
type slot struct {
	file  *os.File
	index int
}

var slots = struct {
	sync.Mutex
	taken map[slot]bool
}{taken: map[slot]bool{}}

// takeSlot may overwrite what an earlier holder noted: the caller has found that none of it lives.
func takeSlot(file *os.File) slot {
	slots.Lock()
	defer slots.Unlock()
	s := slot{file: file}
	for slots.taken[s] {
		s.index++
	}
	slots.taken[s] = true
	return s
}

func (s slot) write(line []byte) error {
	_, err := s.file.WriteAt(line, int64(NotesOffset+s.index*noteWidth))
	return err
}

func (s slot) free() {
	_ = s.write(blankLine) // a note that stays can only make another run wait
	slots.Lock()
	defer slots.Unlock()
	delete(slots.taken, s)
}

// noted is one command's note, and where it is written.
type noted struct {
	note
	slots []slot
}

// begin comes before the command starts, so that no moment goes without a note.
func (n *noted) begin(cmd *exec.Cmd, locks []*os.File) error {
	n.token, n.system = rand.Uint64(), thisSystem()
	env, tokens := slices.Clip(cmd.Env), n.tokenText()
	if env == nil {
		env = cmd.Environ()
	}
	if outer := cmp.Or(tokensIn(env), os.Getenv(tokenVariable)); outer != "" { // this engine is itself a command
		tokens = outer + ":" + tokens
	}
	cmd.Env = append(env, tokenVariable+"="+tokens)
	for _, lock := range locks {
		n.slots = append(n.slots, takeSlot(lock))
	}
	return n.write()
}

func (n *noted) setLeader(leader process) {
	n.group, n.session, n.started = leader.pid, leader.session, leader.started
	_ = n.write() // begin has made the room
}

func (n *noted) write() error {
	line := n.line()
	for _, s := range n.slots {
		if err := s.write(line); err != nil {
			return err
		}
	}
	return nil
}

func (n *noted) erase() {
	for _, s := range n.slots {
		s.free()
	}
}

// tokensIn takes the last of two entries, as os/exec does.
func tokensIn(env []string) string {
	for _, entry := range slices.Backward(env) {
		if tokens, ok := strings.CutPrefix(entry, tokenVariable+"="); ok {
			return tokens
		}
	}
	return ""
}

// Orphans returns the IDs of the live processes of the commands in notes.
func Orphans(notes []byte) (pids []int) {
	open := parseNotes(notes)
	if len(open) == 0 {
		return nil
	}
	for p := range liveProcesses {
		tokens := tokensIn(environment(p.pid))
		belongs := func(n note) bool { return strings.Contains(tokens, n.tokenText()) || n.hasInGroup(p) }
		if p.pid != os.Getpid() && slices.ContainsFunc(open, belongs) {
			pids = append(pids, p.pid)
		}
	}
	return pids
}

// hasInGroup tells the command's group from a later one with its number, by the
// session and, while a process has that number, by when that started.
func (n note) hasInGroup(p process) bool {
	if n.group == 0 || p.group != n.group || n.system != thisSystem() || p.started < n.started {
		return false
	}
	if leader, ok := findProcess(n.group); ok {
		return leader.started == n.started
	}
	return p.session == n.session
}
