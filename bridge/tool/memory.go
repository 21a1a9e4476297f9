package tool

import (
	"context"
	"encoding/json"
)

// A Memory keeps what has been learnt of sources, from one process to the next.
type Memory interface {
	// Recall returns what is kept under each of the keys that has anything.
	Recall(ctx context.Context, kind string, keys ...string) (map[string][]byte, error)
	// Keep stores values by key. They are a cache: losing one costs only time.
	Keep(ctx context.Context, kind string, values map[string][]byte) error
	// Pin stores each of a source's pins whose tool has none yet, and returns all that it then has.
	Pin(ctx context.Context, source string, pins map[string]Pin) (map[string]Pin, error)
}

// A Pin is the definition of a tool that its owner is taken to have accepted.
type Pin struct {
	Digest     string
	Definition json.RawMessage
}
