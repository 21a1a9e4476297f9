package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

const (
	// cacheLife is how long a cached value is kept once it was last written.
	cacheLife = 90 * 24 * time.Hour
	// recallBatch bounds the keys that one statement looks up.
	recallBatch = 200
)

// Recall implements [tool.Memory].
func (s *Store) Recall(ctx context.Context, kind string, keys ...string) (map[string][]byte, error) {
	values := map[string][]byte{}
	err := s.read(ctx, func(t *tx) {
		for batch := range slices.Chunk(keys, recallBatch) {
			args := []any{kind}
			for _, key := range batch {
				args = append(args, key)
			}
			var key string
			var data []byte
			t.query(`
				SELECT key, data
				FROM cache
				WHERE kind = $1 AND key IN (`+placeholders(2, len(batch))+`)`,
				args...,
			).each([]any{&key, &data}, func() { values[key] = data })
		}
	})
	return values, err
}

// Keep implements [tool.Memory].
func (s *Store) Keep(ctx context.Context, kind string, values map[string][]byte) error {
	return s.write(ctx, relaxed, func(t *tx) {
		for _, key := range slices.Sorted(maps.Keys(values)) { // in one order, or two hosts could deadlock
			t.exec(`
				INSERT INTO cache (kind, key, kept_at, data)
				VALUES ($1, $2, $3, $4)
				ON CONFLICT (kind, key) DO UPDATE
				SET kept_at = $3, data = $4`,
				kind, key, millis{&t.now}, values[key])
		}
		t.exec(`DELETE FROM cache WHERE kept_at < $1`, t.now.Add(-cacheLife).UnixMilli())
	})
}

// Pin implements [tool.Memory]. It writes only if one of the tools has no pin yet.
func (s *Store) Pin(ctx context.Context, source string, pins map[string]tool.Pin) (map[string]tool.Pin, error) {
	stored := map[string]tool.Pin{}
	if err := s.read(ctx, func(t *tx) { t.loadPins(source, stored) }); err != nil {
		return stored, err
	}
	var unpinned []string
	for name := range pins {
		if stored[name].Digest == "" {
			unpinned = append(unpinned, name)
		}
	}
	if unpinned == nil {
		return stored, nil
	}

	err := s.write(ctx, relaxed, func(t *tx) {
		t.lock("pins", source)
		for _, name := range unpinned {
			t.exec(`
				INSERT INTO pins (source, tool, digest, definition)
				VALUES ($1, $2, $3, $4)
				ON CONFLICT DO NOTHING`,
				source, name, pins[name].Digest, []byte(pins[name].Definition))
		}
		t.loadPins(source, stored) // another host may have been first
	})
	return stored, err
}

func (t *tx) loadPins(source string, into map[string]tool.Pin) {
	var name string
	var pin tool.Pin
	t.query(`
		SELECT tool, digest, definition
		FROM pins
		WHERE source = $1`,
		source,
	).each([]any{&name, &pin.Digest, (*[]byte)(&pin.Definition)}, func() { into[name] = pin })
}

// Repin replaces a pin, and audits that.
func (s *Store) Repin(ctx context.Context, source, name string, pin tool.Pin, record audit.Record) error {
	return s.write(ctx, durable, func(t *tx) {
		t.exec(`
			UPDATE pins
			SET digest = $3, definition = $4
			WHERE source = $1 AND tool = $2`,
			source, name, pin.Digest, []byte(pin.Definition))
		t.audit(record)
	})
}
