package settings

import "time"

// A Status says whether the config in force is the one in its file.
type Status struct {
	// LoadedAt is when the config in force was put in force.
	LoadedAt time.Time
	// Refusal is why the latest edit was refused, redacted. It is "" if that edit is in force.
	Refusal   string
	RefusedAt time.Time
}

// Status returns how this host's latest reload ended.
func (m *Manager) Status() Status { return *m.status.Load() }

func (m *Manager) noteLoaded() { m.status.Store(&Status{LoadedAt: time.Now()}) }

func (m *Manager) noteRefused(why string) {
	m.reloading.Lock()
	defer m.reloading.Unlock()
	m.status.Store(&Status{LoadedAt: m.Status().LoadedAt, Refusal: why, RefusedAt: time.Now()})
}
