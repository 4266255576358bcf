//go:build unix

package fingerprint

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// stamp returns text that changes with any edit of a file, and the time of the
// last. It has the change time, which unlike the mtime cannot be set back.
func stamp(file *os.File) (string, time.Time) {
	var st unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &st); err != nil {
		return "", time.Time{}
	}
	return fmt.Sprint(st.Ino, st.Size, st.Mtim.Nano(), st.Ctim.Nano()), time.Unix(st.Ctim.Unix())
}
