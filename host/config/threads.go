package config

import (
	"cmp"
	"time"
)

// Threads bound what scripts keep between runs.
type Threads struct {
	// Variables is how long a thread keeps its variables after its last script. Zero means 24 hours.
	Variables time.Duration `yaml:"variables,omitempty"`
	// Retain is how long an unused thread is kept, with its files. Zero means for ever.
	Retain time.Duration `yaml:"retain,omitempty"`
	// Count bounds one identity's threads that hold anything. Zero means 1,000.
	Count int `yaml:"count,omitempty"`
	// Storage bounds all that one identity's threads hold. Zero means 1 GiB.
	Storage Size `yaml:"storage,omitempty"`
}

func (t *Threads) fill() {
	t.Variables = cmp.Or(t.Variables, 24*time.Hour)
	t.Count = cmp.Or(t.Count, 1000)
	t.Storage = cmp.Or(t.Storage, 1<<30)
}
