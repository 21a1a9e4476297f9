package upstream

import (
	"sync"
	"time"
)

// listGrace is how long a server is kept after it has listed its tools, since a call often follows.
const listGrace = 5 * time.Second

// An idleTimer says when a server has gone unused for its timeout. Listing its tools is no use, since every search may
// do that. With no timeout it does nothing.
type idleTimer struct {
	timeout time.Duration
	// expired is called when the server may be idle.
	expired func()

	mu       sync.Mutex
	requests int // under way
	deadline time.Time
	timer    *time.Timer
}

// begin notes a request that is under way, until end is called. A call keeps the server for the whole timeout.
func (t *idleTimer) begin(isCall bool) (end func()) {
	if t.timeout == 0 {
		return func() {}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.requests++
	if isCall {
		return func() { t.end(t.timeout) }
	}
	return func() { t.end(min(t.timeout, listGrace)) }
}

func (t *idleTimer) end(keep time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.requests--
	if until := time.Now().Add(keep); until.After(t.deadline) {
		t.deadline = until
	}
	if t.timer != nil {
		t.timer.Stop()
	}
	t.timer = time.AfterFunc(time.Until(t.deadline), t.expired)
}

// started gives a new process the whole timeout.
func (t *idleTimer) started() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.deadline = time.Now().Add(t.timeout)
}

func (t *idleTimer) isIdle() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.requests == 0 && !time.Now().Before(t.deadline)
}
