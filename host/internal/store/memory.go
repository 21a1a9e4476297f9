package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// cacheLife is how long a cached value is kept once it was last written.
const cacheLife = 90 * 24 * time.Hour

// Recall implements [tool.Memory].
func (s *Store) Recall(ctx context.Context, kind string, keys ...string) (map[string][]byte, error) {
	values := map[string][]byte{}
	return values, s.read(ctx, func(t *tx) {
		for some := range slices.Chunk(keys, 200) {
			args, places := []any{kind}, []string(nil)
			for _, key := range some {
				args, places = append(args, key), append(places, fmt.Sprint("$", len(args)+1))
			}
			var key string
			var data []byte
			t.each([]any{&key, &data}, func() { values[key] = data }, `SELECT key, data FROM cache WHERE kind = $1 AND key IN (`+strings.Join(places, ", ")+`)`, args...)
		}
	})
}

// Keep implements [tool.Memory].
func (s *Store) Keep(ctx context.Context, kind string, values map[string][]byte) error {
	return s.write(ctx, false, func(t *tx) {
		for _, key := range slices.Sorted(maps.Keys(values)) { // in one order, or two hosts could deadlock
			t.exec(`INSERT INTO cache (kind, key, kept_at, data) VALUES ($1, $2, $3, $4) ON CONFLICT (kind, key) DO UPDATE SET kept_at = $3, data = $4`,
				kind, key, millis{&t.now}, values[key])
		}
		t.exec(`DELETE FROM cache WHERE kept_at < $1`, t.now.Add(-cacheLife).UnixMilli())
	})
}

// Pin implements [tool.Memory].
func (s *Store) Pin(ctx context.Context, source string, pins map[string]tool.Pin) (map[string]tool.Pin, error) {
	stored, missing := map[string]tool.Pin{}, false
	load := func(t *tx) {
		var name string
		var pin tool.Pin
		t.each([]any{&name, &pin.Digest, (*[]byte)(&pin.Definition)}, func() { stored[name] = pin }, `SELECT tool, digest, definition FROM pins WHERE source = $1`, source)
	}
	err := s.read(ctx, load)
	for name := range pins {
		missing = missing || stored[name].Digest == ""
	}
	if err != nil || !missing {
		return stored, err
	}
	return stored, s.write(ctx, false, func(t *tx) {
		t.lock("pins", source)
		for name, pin := range pins {
			if stored[name].Digest == "" {
				t.exec(`INSERT INTO pins (source, tool, digest, definition) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`, source, name, pin.Digest, []byte(pin.Definition))
			}
		}
		load(t) // another host may have been first
	})
}

// Repin replaces a pin, and audits that.
func (s *Store) Repin(ctx context.Context, source, name string, pin tool.Pin, record audit.Record) error {
	return s.write(ctx, true, func(t *tx) {
		t.exec(`UPDATE pins SET digest = $3, definition = $4 WHERE source = $1 AND tool = $2`, source, name, pin.Digest, []byte(pin.Definition))
		t.audit(record)
	})
}
