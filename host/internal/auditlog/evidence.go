package auditlog

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/internal/checkpoint"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// evidence is the checkpoints that a log must agree with.
type evidence struct {
	// kept is the one outside the state. It is nil if this account has none.
	kept *checkpoint.Checkpoint
	// stored are those in the state that a trusted key has signed.
	stored []checkpoint.Checkpoint
	// all are both kinds, the kept one first, without those that an acceptance has overruled.
	all []checkpoint.Checkpoint

	// keys are the public keys that are trusted. otherKeys counts the stored checkpoints that none of them has signed.
	keys      []string
	otherKeys int
	// forgery is set if a stored checkpoint claims a trusted key, which has not signed it.
	forgery error

	// retain is the config's at the time now.
	retain time.Duration
	now    time.Time
}

// gather reads the log's checkpoints. It trusts the given public keys, this host's, and that of the kept checkpoint.
// The kept one is read first, so that the state cannot be behind it unless it has been changed.
func (s *Service) gather(ctx context.Context, publicKeys ...string) (e evidence, err error) {
	settings := s.Settings.Current().Audit
	e = evidence{keys: slices.Clone(publicKeys), retain: settings.Retain, now: s.now()}
	if own, err := checkpoint.ReadKey(settings.KeyFile); err == nil {
		e.keys = append(e.keys, own.Public)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return e, err
	}
	if e.kept, err = checkpoint.FileOf(s.Store.Place()).Read(); err != nil {
		return e, err
	}
	if e.kept != nil {
		e.keys = append(e.keys, e.kept.Key)
		e.all = append(e.all, *e.kept)
	}

	notes, err := s.Store.Checkpoints(ctx)
	for key, signed := range notes {
		if !slices.Contains(e.keys, key) {
			e.otherKeys++
			continue
		}
		c, err := checkpoint.Open(signed, key)
		switch {
		case errors.Is(err, checkpoint.ErrChanged), errors.Is(err, checkpoint.ErrOtherKey), c.IsOfExport:
			e.forgery = store.Broken("its checkpoint has been changed or replaced")
		case err != nil:
			return e, err
		default:
			e.stored = append(e.stored, c)
		}
	}
	e.all = withoutOverruled(append(e.all, e.stored...))
	return e, err
}

// withoutOverruled leaves out each checkpoint that was signed before a later acceptance of the same log. One key may
// sign several logs, and the acceptance of another says nothing of this one.
func withoutOverruled(all []checkpoint.Checkpoint) (standing []checkpoint.Checkpoint) {
	for _, c := range all {
		overrules := func(other checkpoint.Checkpoint) bool {
			return other.Log == c.Log && other.Accepted.After(c.Accepted)
		}
		if !slices.ContainsFunc(all, overrules) {
			standing = append(standing, c)
		}
	}
	return standing
}

// clockSlack allows for a host that prunes a moment later than this one looks, or whose clock is ahead.
const clockSlack = time.Minute

// anchors returns the last record of each checkpoint. Retention may have removed one only if it was old enough, or a
// keeper could pass off a new log as the rest of the old one.
func (e evidence) anchors() (anchors []store.Anchor) {
	for _, c := range e.all {
		anchor := anchorOf(c)
		wasOldEnough := e.retain > 0 && e.now.Add(clockSlack).Sub(c.Recorded) > e.retain
		if !wasOldEnough && !e.vouchesForStart(c.Last+1) {
			anchor.IfPruned = store.Broken("record %d has been removed sooner than audit.retain allows", c.Last)
		}
		if c.Last > 0 {
			anchors = append(anchors, anchor)
		}
	}
	return anchors
}

func anchorOf(c checkpoint.Checkpoint) store.Anchor {
	return store.Anchor{Seq: c.Last, Hash: c.Hash, When: "when it was signed at " + c.Time.Format(time.RFC3339)}
}

// vouchesForStart reports whether a host has signed this log without the records before first.
func (e evidence) vouchesForStart(first int64) bool {
	startsThere := func(c checkpoint.Checkpoint) bool { return c.Log == e.all[0].Log && c.First >= first }
	return slices.ContainsFunc(e.all, startsThere)
}

// checkStart refuses a log that has lost its start although the config keeps records for ever. A record of retention
// proves nothing by itself, since whoever can write the state can append one.
func (e evidence) checkStart(first int64) error {
	if e.all == nil || first <= 1 || e.retain > 0 || e.vouchesForStart(first) {
		return nil
	}
	return store.Broken("the records before %d have been removed, and the config keeps records for ever", first)
}

// continued returns a checkpoint of a log with the given ends, which carries on what the earlier ones say. A log that
// has none is named after its first record, so that hosts which begin at once agree.
func (e evidence) continued(first, last store.Link) checkpoint.Checkpoint {
	next := checkpoint.Checkpoint{Log: actions.Digest([]byte(first.Head()))[:16]}
	if e.all != nil {
		next = checkpoint.Checkpoint{Log: e.all[0].Log, Since: e.all[0].Since, Accepted: e.all[0].Accepted}
	}
	next.First = first.Seq
	next.Last = last.Seq
	next.Hash = last.Hash
	next.Recorded = last.Read().Time
	next.Fault = e.fault()
	return next
}

// fault returns what an earlier checkpoint says was found wrong with the log, or "".
func (e evidence) fault() (fault string) {
	for _, c := range e.all {
		fault = cmp.Or(fault, c.Fault)
	}
	return fault
}

// isUpToDate reports whether a key's checkpoints, both outside the state and in it, already say what next does.
func (e evidence) isUpToDate(next checkpoint.Checkpoint, key string) bool {
	saysTheSame := func(c checkpoint.Checkpoint) bool {
		hasSameEnds := c.First == next.First && c.Head() == next.Head()
		return c.Key == key && hasSameEnds && c.Fault == next.Fault && c.Accepted.Equal(next.Accepted)
	}
	return e.kept != nil && saysTheSame(*e.kept) && slices.ContainsFunc(e.stored, saysTheSame)
}
