package auditlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/display"
	"github.com/drawbridge/drawbridge/host/internal/checkpoint"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// Proofs are what has been kept of a log elsewhere. A verification needs none of them.
type Proofs struct {
	// Heads are from earlier verifications, and Checkpoints are signed notes such as a webhook gets.
	Heads, Checkpoints []string
	// Keys are the public keys to trust besides this host's own.
	Keys []string
}

// A Verification says what was found whole.
type Verification struct {
	store.Chain
	// Checkpoint is the latest that a trusted key has signed. It is nil if there is none.
	Checkpoint *checkpoint.Checkpoint `json:"checkpoint,omitempty"`
	// OtherKeys counts the keys that are not trusted, whose checkpoints were not checked.
	OtherKeys int `json:"other_keys,omitempty"`
	// Actions is nil for an export, which has no receipts.
	Actions *store.Receipts `json:"actions,omitempty"`
}

// Verify checks the whole chain against its checkpoints and the proofs, and each receipt against the chain. The chain
// holds every tenant's records, so the answer is for the owner alone.
func (s *Service) Verify(ctx context.Context, proofs Proofs) (Verification, error) {
	v, err := s.verifyLog(ctx, proofs)
	if err != nil {
		return v, err
	}
	excuses := store.Excuses{PrunedBefore: v.PrunedBefore}
	if v.Checkpoint != nil {
		excuses.AcceptedBy = v.Checkpoint.Accepted
	}
	receipts, err := s.Store.CompareReceipts(ctx, excuses)
	v.Actions = &receipts
	return v, cmp.Or(err, errorOf(receipts.Differences))
}

// maxDifferences bounds the actions that an error describes.
const maxDifferences = 10

func errorOf(differences []store.Difference) error {
	if differences == nil {
		return nil
	}
	var clauses []string
	for _, difference := range differences[:min(len(differences), maxDifferences)] {
		clauses = append(clauses, difference.How)
	}
	if more := len(differences) - len(clauses); more > 0 {
		clauses = append(clauses, "and so with "+display.Count(more, "more action"))
	}
	return actions.Errorf(store.ErrBroken, "%s", strings.Join(clauses, "; "))
}

func (s *Service) verifyLog(ctx context.Context, proofs Proofs) (v Verification, err error) {
	for _, key := range proofs.Keys {
		if err := checkpoint.CheckPublicKey(key); err != nil {
			return v, err
		}
	}
	known, err := s.gather(ctx, proofs.Keys...)
	if err != nil {
		return v, err
	}
	given, err := proofs.anchors(known.keys)
	if err != nil {
		return v, err
	}

	v.OtherKeys = known.otherKeys
	for _, c := range known.all {
		if v.Checkpoint == nil || c.Last > v.Checkpoint.Last {
			v.Checkpoint = &c
		}
	}
	if v.Chain, err = s.Store.Verify(ctx, append(given, known.anchors()...)...); err != nil {
		return v, err
	}
	return v, cmp.Or(FaultOf(known.fault()), known.forgery, known.checkStart(v.First))
}

// anchors returns the records that the proofs name. One that retention has removed proves nothing.
func (p Proofs) anchors(keys []string) (anchors []store.Anchor, _ error) {
	for _, head := range p.Heads {
		anchor, err := store.ParseHead(head)
		if err != nil {
			return nil, err
		}
		anchors = append(anchors, anchor)
	}
	for _, signed := range p.Checkpoints {
		// A form, an editor or a shell may have changed the ends of its lines.
		signed = strings.TrimSpace(strings.ReplaceAll(signed, "\r\n", "\n")) + "\n"
		c, err := checkpoint.Open(signed, keys...)
		switch {
		case errors.Is(err, checkpoint.ErrOtherKey):
			return nil, actions.Errorf(actions.ErrInvalid, "%w; give its public key too", err)
		case err != nil:
			return nil, actions.Errorf(actions.ErrInvalid, "%w, or it is no checkpoint", err)
		}
		anchor := anchorOf(c)
		anchor.IfPruned = store.ProvesNothing(c.Last)
		anchors = append(anchors, anchor)
	}
	return anchors, nil
}

// IsSigned reports whether a checkpoint vouches for any record that the log still has.
func (v Verification) IsSigned() bool { return v.Checkpoint != nil && v.Checkpoint.Last >= v.First }

// Findings says in sentences what the verification has shown, and what it has not.
func (v Verification) Findings() (findings []string) {
	add := func(format string, args ...any) { findings = append(findings, fmt.Sprintf(format, args...)) }
	utc := func(t time.Time) string { return t.UTC().Format(time.DateTime + " MST") }

	add("The chain is whole: %s.", display.Count(int(v.Records), "record"))
	switch {
	case v.First > 1 && v.Actions == nil:
		add("It starts at record %d.", v.First)
	case v.First > 1:
		add("It starts at record %d, and says that retention removed the earlier ones.", v.First)
	}

	switch c := v.Checkpoint; {
	case v.IsSigned():
		add("It is signed up to record %d, as of %s. It was first signed at %s.", c.Last, utc(c.Time), utc(c.Since))
		if !c.Accepted.IsZero() {
			add("At %s its owner accepted it, although it had failed verification.", utc(c.Accepted))
		}
	case v.Records > 0:
		add("No key that is trusted here has signed it, so a cut tail or a rewrite would not show.")
	}
	if v.OtherKeys > 0 {
		add("It also has the checkpoints of %s, which were not checked.", display.Count(v.OtherKeys, "other key"))
	}

	if v.Actions == nil {
		return findings
	}
	addCount := func(format string, count int, noun string) {
		if count > 0 {
			add(format, display.Count(count, noun))
		}
	}
	addCount("The votes and receipts of %s agree with it.", v.Actions.Agreed, "action")
	addCount("It differs from %s, which its owner has accepted.", v.Actions.Accepted, "action")
	addCount("It no longer has the records of %s.", v.Actions.TooOld, "older action")
	addCount("It has the records of %s that the state no longer has, as after pruning.", v.Actions.Removed, "action")
	return findings
}
