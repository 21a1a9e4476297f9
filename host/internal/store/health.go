package store

import (
	"context"
	"crypto/rand"
	"time"
)

// Check returns why no run can be driven at present, or nil. Once it has found that a newer release has migrated the
// database, this host writes nothing more.
func (s *Store) Check(ctx context.Context) error {
	if err := s.inspect(ctx); err != nil {
		return err
	}
	if err := s.schemaErr.Load(); err != nil {
		return *err
	}
	if err := s.restoredErr.Load(); err != nil {
		return *err
	}
	if s.full.Load() {
		return s.Probe(ctx)
	}
	return nil
}

// inspect finds out whether the schema is newer than this release, and whether the state is a restored copy. It notes
// both in the store, and returns an error only if it could not find out.
func (s *Store) inspect(ctx context.Context) error {
	if err := s.identify(ctx); err != nil {
		return err
	}
	lastMark := s.witness.recall()
	_, expectedMark := s.db.originMark()

	var version int64
	var isOriginal, knowsLastClaim bool
	err := s.query(ctx, func(t *tx) {
		t.query(`
			SELECT (`+versionQuery+`),
				EXISTS (SELECT 1 FROM origin WHERE mark = `+expectedMark+`)`,
		).scan(&version, &isOriginal)
		knowsLastClaim = t.knows(lastMark)
	})
	if err != nil {
		return err
	}

	if version > schemaVersion {
		s.schemaErr.Store(new(tooNew(version)))
	}
	if isOriginal && knowsLastClaim {
		s.restoredErr.Store(nil)
		return nil
	}
	s.restoredErr.Store(&errRestored)
	if isOriginal {
		s.markRolledBack(ctx, lastMark)
	}
	return nil
}

// markRolledBack records that the state has lost a claim, so that hosts whose witnesses did not see it stop too.
func (s *Store) markRolledBack(ctx context.Context, lost mark) {
	_ = s.write(ctx, durable, func(t *tx) { // if this fails, the next inspection tries again
		if !t.knows(lost) {
			t.exec(`UPDATE origin SET mark = 'rolled back'`)
		}
	})
}

const (
	// probeSize is about what a run needs to store.
	probeSize = 64 << 10
	// probeInterval is the least time between two probes that write.
	probeInterval = time.Second
)

// Probe finds out whether the database has room, by writing to it. Anyone may cause a probe, so one that comes soon
// after another only repeats the answer.
func (s *Store) Probe(ctx context.Context) error {
	last := s.probedAt.Load()
	now := time.Now()
	isDue := now.Sub(time.Unix(0, last)) > probeInterval
	if isDue && s.probedAt.CompareAndSwap(last, now.UnixNano()) {
		filler := make([]byte, probeSize)
		rand.Read(filler)
		// The error is not needed, since write itself notes a full disk.
		_ = s.write(ctx, relaxed, func(t *tx) { t.exec(`UPDATE probe SET filler = $1`, filler) })
	}
	return s.Full()
}

// Full returns an error if the latest write failed for want of room.
func (s *Store) Full() error {
	if s.full.Load() {
		return errFull
	}
	return nil
}
