package store

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
)

// ErrBroken is an audit log that has been changed.
var ErrBroken = errors.New("the audit log is broken")

func broken(format string, args ...any) error {
	return actions.Errorf(ErrBroken, "the audit log is broken: "+format, args...)
}

// A Verification says which records were found whole.
type Verification struct {
	Records int64 `json:"records"`
	// First is above 1 once retention has removed records.
	First int64 `json:"first,omitempty"`
	// Head is to be kept elsewhere, and given to a later verification.
	Head string `json:"head,omitempty"`
}

// Verify checks the whole chain, and that each of the heads is still in it.
func (s *Store) Verify(ctx context.Context, heads []string) (Verification, error) {
	unseenHeads, err := parseHeads(heads)
	if err != nil {
		return Verification{}, err
	}
	if err := s.Seal(ctx, waitIfBusy); err != nil {
		return Verification{}, err
	}

	v := verifier{unseenHeads: unseenHeads, prunedHead: Link{}.Head()}
	err = s.queryUntimed(ctx, func(t *tx) {
		var link Link
		var index recordIndex
		t.query(`
			SELECT `+linkColumns+`, `+indexColumns+`
			FROM audit
			ORDER BY seq`,
		).each(append(link.columns(), index.columns()...), func() { t.fail(v.checkLink(link, index)) })
		t.fail(v.checkEnds())
	})
	if v.Records > 0 {
		v.Head = v.last.Head()
	}
	return v.Verification, err
}

// parseHeads returns the record's number for each head.
func parseHeads(heads []string) (map[string]int64, error) {
	seqs := map[string]int64{}
	for _, head := range heads {
		number, hash, _ := strings.Cut(head, ":")
		seq, err := strconv.ParseInt(number, 10, 64)
		if err != nil || len(hash) != 2*sha256.Size {
			return nil, actions.Errorf(actions.ErrInvalid,
				"%.100q is not a head, such as an earlier verification printed", head)
		}
		seqs[head] = seq
	}
	return seqs, nil
}

// A recordIndex is the columns by which filters find a record. They are copies from the record, and are not hashed.
type recordIndex struct {
	tenant, actor, runID, actionID, event, tool string
	atMillis                                    int64
}

const indexColumns = `tenant, actor, run_id, action_id, event, tool, at`

func (i *recordIndex) columns() []any {
	return []any{&i.tenant, &i.actor, &i.runID, &i.actionID, &i.event, &i.tool, &i.atMillis}
}

func indexOf(r audit.Record) recordIndex {
	return recordIndex{
		tenant:   r.Tenant,
		actor:    r.Actor,
		runID:    r.RunID,
		actionID: r.ActionID,
		event:    string(r.Event),
		tool:     r.Tool,
		atMillis: r.Time.UnixMilli(),
	}
}

// A verifier checks a chain, link by link from its start.
type verifier struct {
	Verification
	// beforeFirst is the link that the first one follows, and last is the latest that has been checked.
	beforeFirst, last Link
	// prunedHead is the last link that retention has removed, according to the latest record of retention.
	prunedHead string
	// unseenHeads are the heads that must still turn up, each with its record's number.
	unseenHeads map[string]int64
}

func (v *verifier) checkLink(link Link, index recordIndex) error {
	if v.Records == 0 {
		v.First = link.Seq
		v.beforeFirst = Link{Seq: link.Seq - 1, Hash: link.Prev}
		v.last = v.beforeFirst
	}
	previous := v.last
	v.last = link
	v.Records++
	delete(v.unseenHeads, link.Head())

	var record audit.Record
	parseErr := json.Unmarshal([]byte(link.Record), &record)
	switch {
	case link.Seq != previous.Seq+1:
		return broken("record %d has been removed", previous.Seq+1)
	case link.Hash != link.sum() || parseErr != nil:
		return broken("record %d has been changed or moved", link.Seq)
	case link.Prev != previous.Hash:
		return broken("record %d does not follow from the one before, which has been replaced", link.Seq)
	case index != indexOf(record):
		return broken("the columns by which record %d is found have been changed", link.Seq)
	}
	if record.Event == audit.Retention {
		v.prunedHead = record.Digest
	}
	return nil
}

// checkEnds checks, after the last link, that nothing is missing from either end of the chain.
func (v *verifier) checkEnds() error {
	if v.beforeFirst.Head() != v.prunedHead {
		return broken("the records before %d have been removed, and not by retention", v.First)
	}
	for _, seq := range v.unseenHeads {
		switch {
		case seq <= v.beforeFirst.Seq:
			return actions.Errorf(actions.ErrConflict, "the log says that retention has removed record %d, "+
				"so that head proves nothing; it now starts at %d", seq, v.First)
		case seq > v.last.Seq:
			return broken("it ends at record %d, and once went on to %d", v.last.Seq, seq)
		default:
			return broken("record %d is not what it was when that head was taken", seq)
		}
	}
	return nil
}
