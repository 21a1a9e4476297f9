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
	threadMark  time.Duration
	counting    bool
	cores       chan struct{} // of which it holds one while it counts
}

func newMeter(limits Limits, cores chan struct{}) *Meter {
	m := &Meter{limits: limits, started: time.Now(), cores: cores}
	m.checked = m.started
	m.Allow(limits.CPU, limits.Wall)
	return m
}

// Allow replaces what is left of the run's allowance.
func (m *Meter) Allow(cpu, wall time.Duration) {
	m.maxCPU, m.deadline = m.cpu+cpu, time.Now().Add(wall)
}

// Used returns the time used since the run started.
func (m *Meter) Used() (cpu, wall time.Duration) { return m.cpu, time.Since(m.started) }

// Deadline is when the elapsed time runs out.
func (m *Meter) Deadline() time.Time { return m.deadline }

func (m *Meter) start() {
	m.cores <- struct{}{}
	runtime.LockOSThread()
	m.threadMark, m.counting = threadTime(), true
}

func (m *Meter) stop() {
	if m.counting {
		m.cpu += threadTime() - m.threadMark
		m.counting = false
		runtime.UnlockOSThread()
		<-m.cores
	}
}

func (m *Meter) check() error {
	m.checked = time.Now()
	switch {
	case m.cpu > m.maxCPU:
		return &LimitError{"cpu", m.limits.CPU.String(), "look for an endless loop, or do less in one script"}
	case !m.checked.Before(m.deadline):
		return &LimitError{"wall", m.limits.Wall.String(), "sleep less, make fewer slow calls, or run them together with call_tools"}
	}
	return nil
}
