package proc

import (
	"errors"
	"os"
	"os/exec"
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
		if event, _ := windows.WaitForSingleObject(windows.Handle(process), 0); event == windows.WAIT_OBJECT_0 {
			assignErr = nil // it has exited already
		}
	})
	if err = errors.Join(err, assignErr); err != nil {
		g.close()
		return group{}, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	return g, nil
}

func (g group) limit(flags uint32) error {
	var info windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	info.BasicLimitInformation.LimitFlags = flags
	_, err := windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)))
	return err
}

// end has no polite first step: Windows has no TERM.
func (g group) end() { _ = windows.TerminateJobObject(g.job, 1) }

// close lets live what a command that succeeded has left running on purpose.
func (g group) close() {
	_ = g.limit(0)
	_ = windows.CloseHandle(g.job)
}
