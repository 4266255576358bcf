package proc

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A group is a job object. Windows does not pass locks on to children, but it
// ends a job's processes when this process dies, which serves the same end.
type group struct{ job windows.Handle }

func start(cmd *exec.Cmd, _ []*os.File) (group, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return group{}, err
	}
	g := group{job}
	// Suspended, it cannot start a child before it is in the job.
	var attr syscall.SysProcAttr
	if cmd.SysProcAttr != nil {
		attr = *cmd.SysProcAttr
	}
	attr.CreationFlags |= windows.CREATE_SUSPENDED
	cmd.SysProcAttr = &attr
	if err = g.limit(windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		g.close()
		return group{}, err
	}
	var assignErr error
	err = cmd.Process.WithHandle(func(process uintptr) {
		assignErr = windows.AssignProcessToJobObject(job, windows.Handle(process))
	})
	if err = errors.Join(err, assignErr); err == nil {
		err = resume(uint32(cmd.Process.Pid))
	}
	if err != nil {
		g.close()
		return group{}, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	return g, nil
}

// resume starts a suspended process. os/exec has closed the handle of its thread.
func resume(pid uint32) error {
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPTHREAD, 0)
	if err != nil {
		return err
	}
	defer windows.CloseHandle(snapshot) //nolint:errcheck // it was only read
	entry := windows.ThreadEntry32{Size: uint32(unsafe.Sizeof(windows.ThreadEntry32{}))}
	for err = windows.Thread32First(snapshot, &entry); err == nil; err = windows.Thread32Next(snapshot, &entry) {
		if entry.OwnerProcessID == pid {
			thread, err := windows.OpenThread(windows.THREAD_SUSPEND_RESUME, false, entry.ThreadID)
			if err == nil {
				_, err = windows.ResumeThread(thread)
				err = errors.Join(err, windows.CloseHandle(thread))
			}
			return err
		}
	}
	return err
}

func (g group) limit(flags uint32) error {
	var info windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	info.BasicLimitInformation.LimitFlags = flags
	_, err := windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)))
	return err
}

// end has no polite first step: Windows has no TERM.
func (g group) end(time.Duration) { _ = windows.TerminateJobObject(g.job, 1) }

// close lets live what a command that succeeded has left running on purpose.
func (g group) close() {
	_ = g.limit(0)
	_ = windows.CloseHandle(g.job)
}

// watchForPrompt has nothing to find: a command shares the console, and can prompt on it.
func (group) watchForPrompt(func()) (stop func() bool) { return func() bool { return false } }

// Suspend does nothing, since Windows has no Ctrl-Z.
func Suspend() (resume func()) { return func() {} }

// Orphans finds none, since no command outlives its engine here.
func Orphans([]byte) []int { return nil }
