//go:build unix

package process

import (
	"os/exec"
	"sync"
	"syscall"
)

// A family is a process group, so that a server behind npx or a shell stops too.
type family struct {
	mu sync.Mutex
	id int // 0 once it has ended, since the number may be used again
}

func startFamily(cmd *exec.Cmd) (*family, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	watch(cmd.Process.Pid)
	return &family{id: cmd.Process.Pid}, nil
}

func (f *family) terminate() { f.signal(syscall.SIGTERM) }

func (f *family) end() { f.signal(syscall.SIGKILL) }

func (f *family) signal(signal syscall.Signal) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.id != 0 {
		_ = syscall.Kill(-f.id, signal) // fails only if all are gone
	}
	if signal == syscall.SIGKILL {
		f.id = 0
	}
}
