// Package process runs a child with a minimal environment, and stops it with its descendants.
//
// The descendants end when the child does, and when this process does. The methods of a [Child] may be called
// concurrently.
package process

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"sync"
	"time"
	"unicode"
)

const (
	tailSize = 2048
	// stopStep is how long a child gets to exit after its stdin closes, and again after SIGTERM.
	stopStep = 500 * time.Millisecond
)

// inherited is all of the host's environment that a child sees.
var inherited = []string{
	"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "TMPDIR", "TZ",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS",
	"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
	"APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATHEXT", "PROGRAMFILES",
	"SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "USERNAME", "USERPROFILE",
}

// A Child is a process and its descendants.
type Child struct {
	Stdin, Stdout *os.File
	stderr        tail
	family        *family
	exited        chan struct{}
	status        *os.ProcessState // set before exited closes
	stopOnce      sync.Once
}

// Start runs argv in dir, with env added to a minimal environment.
func Start(argv []string, dir string, env map[string]string) (*Child, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = dir
	cmd.Env = environment(env)
	cmd.WaitDelay = 100 * time.Millisecond

	// The pipes are our own, since Wait would close exec's with the last reply unread.
	childIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childIn.Close()
	stdout, childOut, err := os.Pipe()
	if err != nil {
		stdin.Close()
		return nil, err
	}
	defer childOut.Close()

	c := &Child{Stdin: stdin, Stdout: stdout, exited: make(chan struct{})}
	cmd.Stdin = childIn
	cmd.Stdout = childOut
	cmd.Stderr = &c.stderr
	c.family, err = startFamily(cmd)
	if err != nil {
		stdin.Close()
		stdout.Close()
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // ProcessState says how it ended
		c.status = cmd.ProcessState
		c.family.end()
		close(c.exited)
	}()
	return c, nil
}

// environment returns the inherited variables, and then the added ones.
func environment(added map[string]string) []string {
	env := []string{} // not nil, which would give the child all of the host's
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	for name, value := range added {
		env = append(env, name+"="+value)
	}
	return env
}

func (c *Child) exitsWithin(d time.Duration) bool {
	select {
	case <-c.exited:
		return true
	case <-time.After(d):
		return false
	}
}

// Wait returns how the process ended, or nil if ctx ends first.
func (c *Child) Wait(ctx context.Context) *os.ProcessState {
	select {
	case <-c.exited:
		return c.status
	case <-ctx.Done():
		return nil
	}
}

// Exited reports whether the process has ended.
func (c *Child) Exited() bool {
	select {
	case <-c.exited:
		return true
	default:
		return false
	}
}

// Diagnose says how the process ended and what it last wrote to stderr, as clauses that each start with "; ".
func (c *Child) Diagnose() (diagnosis string) {
	if c.exitsWithin(200 * time.Millisecond) { // its pipes close a moment before it is reaped
		diagnosis = "; it ended with " + c.status.String()
	}
	if text := c.stderr.String(); text != "" {
		diagnosis += "; its stderr ends: " + text
	}
	return diagnosis
}

// Kill ends the process at once.
func (c *Child) Kill() {
	c.family.end()
	c.exitsWithin(stopStep)
}

// Stop closes the process's stdin, then asks it to end, and then ends it.
func (c *Child) Stop() {
	c.stopOnce.Do(func() {
		c.Stdin.Close()
		defer c.Stdout.Close()
		if c.exitsWithin(stopStep) {
			return
		}
		c.family.terminate()
		if c.exitsWithin(stopStep) {
			return
		}
		c.Kill()
	})
}

// A tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p...)
	if extra := len(t.data) - tailSize; extra > 0 {
		t.data = append(t.data[:0], t.data[extra:]...)
		t.cut = true
	}
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	data := t.data
	if t.cut { // the first word may be the end of a secret, which redaction would miss
		data = bytes.TrimLeftFunc(data, func(r rune) bool { return !unicode.IsSpace(r) })
	}
	return string(bytes.TrimSpace(data))
}
