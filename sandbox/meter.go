package sandbox

import (
	"runtime"
	"time"
)

// A Meter measures a run's processor and elapsed time against its allowance.
// A [World] may use it only while the sandbox is calling one of its methods.
//
// Processor time is that of the OS thread, so a busy machine does not use up a
// script's allowance. The goroutine is tied to its thread only while it counts.
type Meter struct {
	limits   Limits
	started  time.Time
	deadline time.Time
	checked  time.Time

	cpu, maxCPU time.Duration
	// threadMark is the OS thread's processor time when counting last started.
	threadMark time.Duration
	counting   bool
	// cores is the sandbox's semaphore. A meter holds one of its places while it counts.
	cores chan struct{}
}

func newMeter(limits Limits, cores chan struct{}) *Meter {
	m := &Meter{limits: limits, started: time.Now(), cores: cores}
	m.checked = m.started
	m.Allow(limits.CPU, limits.Wall)
	return m
}

// Allow replaces what is left of the run's allowance.
func (m *Meter) Allow(cpu, wall time.Duration) {
	m.maxCPU = m.cpu + cpu
	m.deadline = time.Now().Add(wall)
}

// Used returns the time used since the run started.
func (m *Meter) Used() (cpu, wall time.Duration) { return m.cpu, time.Since(m.started) }

// Deadline is when the elapsed time runs out.
func (m *Meter) Deadline() time.Time { return m.deadline }

// start waits for a core, and begins to count processor time.
func (m *Meter) start() {
	m.cores <- struct{}{}
	runtime.LockOSThread()
	m.threadMark = threadTime()
	m.counting = true
}

// stop ends the counting, if it has started, and gives the core back.
func (m *Meter) stop() {
	if m.counting {
		m.cpu += threadTime() - m.threadMark
		m.counting = false
		runtime.UnlockOSThread()
		<-m.cores
	}
}

// check returns a [*LimitError] if the allowance is used up.
func (m *Meter) check() error {
	m.checked = time.Now()
	switch {
	case m.cpu > m.maxCPU:
		return &LimitError{
			Limit:  "cpu",
			Value:  m.limits.CPU.String(),
			Advice: "look for an endless loop, or do less in one script",
		}
	case !m.checked.Before(m.deadline):
		return &LimitError{
			Limit:  "wall",
			Value:  m.limits.Wall.String(),
			Advice: "sleep less, make fewer slow calls, or run them together with call_tools",
		}
	}
	return nil
}
