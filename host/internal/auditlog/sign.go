package auditlog

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/drawbridge/drawbridge/host/internal/checkpoint"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// Key returns the key that signs checkpoints, and makes it if there is none.
func (s *Service) Key() (checkpoint.Key, error) {
	return checkpoint.EnsureKey(s.Settings.Current().Audit.KeyFile)
}

// Sign returns a checkpoint of the log as it is now, or nil if the log has never had a record. It signs a new one only
// if something has changed.
//
// It first checks that the log has grown from its earlier checkpoints. If it has not, the new checkpoint says so, and
// so does each one after it. Signing goes on, since later records need it as much.
func (s *Service) Sign(ctx context.Context) (*checkpoint.Checkpoint, error) {
	return s.sign(ctx, s.next)
}

// A drafter returns the checkpoint that is to follow those that are known, or nil for none.
type drafter func(context.Context, evidence) (*checkpoint.Checkpoint, error)

func (s *Service) sign(ctx context.Context, draft drafter) (*checkpoint.Checkpoint, error) {
	key, err := s.Key()
	if err != nil {
		return nil, err
	}
	file := checkpoint.FileOf(s.Store.Place())
	unlock, err := file.Lock()
	if err != nil {
		return nil, err
	}
	defer unlock()

	known, err := s.gather(ctx, key.Public)
	if err != nil {
		return nil, err
	}
	next, err := draft(ctx, known)
	if err != nil || next == nil {
		return nil, err
	}
	if known.isUpToDate(*next, key.Public) {
		return known.kept, nil
	}

	next.Time = s.now()
	next.Since = cmp.Or(next.Since, next.Time)
	signed, err := key.Sign(*next)
	if err != nil {
		return nil, err
	}
	if err := s.Store.SaveCheckpoint(ctx, signed.Key, signed.Note); err != nil {
		return nil, err
	}
	return &signed, file.Write(signed)
}

func (s *Service) now() time.Time { return s.Store.Now().UTC().Truncate(time.Millisecond) }

// next is the drafter of [Service.Sign].
func (s *Service) next(ctx context.Context, known evidence) (*checkpoint.Checkpoint, error) {
	first, last, err := s.Store.Ends(ctx)
	if err != nil || last.Seq == 0 && known.all == nil {
		return nil, err
	}
	tail, fault := s.Store.VerifyTail(ctx, known.anchors()...)
	if fault == nil {
		last = tail.Last
	} else if !errors.Is(fault, store.ErrBroken) {
		return nil, fault
	}
	fault = cmp.Or(fault, known.forgery, known.checkStart(first.Seq))

	next := known.continued(first, last)
	if fault != nil && next.Fault == "" {
		next.Fault = "at " + s.now().Format(time.RFC3339) + " a host found that " + store.HowBroken(fault)
	}
	return &next, nil
}

// Fault returns how the log has been found to differ from its checkpoints, or nil. It reads only the records since the
// latest checkpoint.
func (s *Service) Fault(ctx context.Context) error {
	known, err := s.gather(ctx)
	if err != nil || known.all == nil && known.forgery == nil {
		return err
	}
	next, err := s.next(ctx, known)
	if err != nil || next == nil {
		return err
	}
	return FaultOf(next.Fault)
}

// FaultOf returns a checkpoint's Fault as an error, or nil.
func FaultOf(fault string) error {
	if fault == "" {
		return nil
	}
	return store.Broken("%s. If the state was replaced on purpose, run `drawbridge audit accept`", fault)
}
