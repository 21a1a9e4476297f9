package auditlog

import (
	"context"
	"errors"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/checkpoint"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// Accept signs the log as it stands, in spite of the checkpoints that it differs from and the actions that differ from
// it. The log gets a record of each, and all its later checkpoints say that this was done. It fails with
// [actions.ErrConflict] if there is nothing to accept, or if the chain itself is broken.
func (s *Service) Accept(ctx context.Context, owner auth.Actor) error {
	records, err := s.recordsOfDifferences(ctx)
	if err != nil {
		return err
	}
	_, err = s.sign(ctx, func(ctx context.Context, known evidence) (*checkpoint.Checkpoint, error) {
		faulty, err := s.next(ctx, known)
		if err != nil {
			return nil, err
		}
		if faulty != nil && faulty.Fault != "" {
			records = append(records, audit.Record{Reason: faulty.Fault})
		}
		if records == nil {
			return nil, actions.Errorf(actions.ErrConflict, "the audit log verifies, so there is nothing to accept")
		}

		acceptedAt := s.now()
		for _, record := range records {
			record.Time = acceptedAt
			record.Event = audit.Restoration
			record.Outcome = store.AcceptedOutcome
			if err := s.Store.Audit(ctx, owner.Sign(record)); err != nil {
				return nil, err
			}
		}
		first, last, err := s.Store.Ends(ctx)
		next := known.continued(first, last)
		next.Fault = ""
		next.Accepted = acceptedAt
		return &next, err
	})
	return err
}

// recordsOfDifferences returns the start of a record for each action that differs from the log.
func (s *Service) recordsOfDifferences(ctx context.Context) (records []audit.Record, _ error) {
	chain, err := s.Store.Verify(ctx)
	if errors.Is(err, store.ErrBroken) {
		return nil, actions.Errorf(actions.ErrConflict,
			"a broken chain cannot be accepted, and %s; put its records back from an export or a backup",
			store.HowBroken(err))
	}
	if err != nil {
		return nil, err
	}
	known, err := s.gather(ctx)
	if err != nil {
		return nil, err
	}

	excuses := store.Excuses{PrunedBefore: chain.PrunedBefore}
	if known.all != nil {
		excuses.AcceptedBy = known.all[0].Accepted
	}
	receipts, err := s.Store.CompareReceipts(ctx, excuses)
	for _, difference := range receipts.Differences {
		records = append(records, audit.Record{ActionID: difference.ActionID, Reason: difference.How})
	}
	return records, err
}
