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
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		var assignErr error
		err = cmd.Process.WithHandle(func(process uintptr) { assignErr = windows.AssignProcessToJobObject(job, windows.Handle(process)) })
		if err = errors.Join(err, assignErr); err != nil {
			_, _ = cmd.Process.Kill(), cmd.Wait()
		}
	}
	if err != nil {
		f.end()
		return nil, err
	}
	return f, nil
}

func (f *family) terminate() { f.end() }

func (f *family) end() { f.once.Do(func() { _ = windows.CloseHandle(f.job) }) }
