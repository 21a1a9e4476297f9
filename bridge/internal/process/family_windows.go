package process

import (
	"errors"
	"os/exec"
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A family is a job object, whose processes end when its handle is closed.
type family struct {
	job  windows.Handle
	once sync.Once
}

func startFamily(cmd *exec.Cmd) (*family, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	f := &family{job: job}
	if err := f.start(cmd); err != nil {
		f.end()
		return nil, err
	}
	return f, nil
}

// start runs a command in the job. If the process cannot be put there, it is killed.
func (f *family) start(cmd *exec.Cmd) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err := windows.SetInformationJobObject(f.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}

	var assignErr error
	handleErr := cmd.Process.WithHandle(func(process uintptr) {
		assignErr = windows.AssignProcessToJobObject(f.job, windows.Handle(process))
	})
	if err := errors.Join(handleErr, assignErr); err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return err
	}
	return nil
}

func (f *family) terminate() { f.end() }

func (f *family) end() { f.once.Do(func() { _ = windows.CloseHandle(f.job) }) }
