//go:build unix

package process

import (
	"os"
	"os/exec"
	"syscall"
)

// watchdogScript waits for the end of its stdin, gives its process group a second to finish, and then stops it.
const watchdogScript = `trap '' TERM; read -r _; sleep 1; kill -s TERM 0; sleep 1; kill -s KILL 0`

// watch makes a process group end when this process does, even by SIGKILL. A shell joins the group, and reads a pipe
// that only this process holds open. Linux's parent-death signal would not do: it reaches only the direct child, which
// is often npx or a shell. Where there is no /bin/sh, the group goes unwatched.
func watch(group int) {
	hostGone, held, err := os.Pipe()
	if err != nil {
		return
	}
	defer hostGone.Close()
	watchdog := exec.Command("/bin/sh", "-c", watchdogScript)
	watchdog.Stdin = hostGone
	watchdog.Dir = "/"
	watchdog.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	if err := watchdog.Start(); err != nil {
		held.Close()
		return
	}
	go func() { // it ends when the group is killed, as every group is
		_ = watchdog.Wait()
		held.Close()
	}()
}
