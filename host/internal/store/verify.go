package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
)

// ErrBroken is an audit log that has been changed, or a receipt that differs from it.
var ErrBroken = errors.New("the audit log is broken")

// Broken returns an [ErrBroken] that says how.
func Broken(format string, args ...any) error {
	return actions.Errorf(ErrBroken, ErrBroken.Error()+": "+format, args...)
}

// HowBroken returns an error's message without the words that [Broken] starts with.
func HowBroken(err error) string { return strings.TrimPrefix(err.Error(), ErrBroken.Error()+": ") }

// A Chain is a stretch of records that were found whole.
type Chain struct {
	Records int64 `json:"records"`
	// First is above 1 once retention has removed records.
	First int64 `json:"first,omitempty"`
	// Head is to be kept elsewhere, and given to a later verification.
	Head string `json:"head,omitempty"`
	// Last is the link that Head names.
	Last Link `json:"-"`
	// PrunedBefore is a time before which every record that retention has removed was stored. It is zero if there is none.
	PrunedBefore time.Time `json:"-"`
}

// Append adds a link to the chain, or says why it does not belong there. Any link may be the first.
func (c *Chain) Append(link Link) error {
	isFirst := c.Records == 0
	switch {
	case !isFirst && link.Seq != c.Last.Seq+1:
		return Broken("record %d has been removed", c.Last.Seq+1)
	case link.Hash != link.sum():
		return Broken("record %d has been changed or moved", link.Seq)
	case !isFirst && link.Prev != c.Last.Hash:
		return Broken("record %d does not follow from the one before, which has been replaced", link.Seq)
	}
	if isFirst {
		c.First = link.Seq
	}
	c.Records++
	c.Last = link
	c.Head = link.Head()
	return nil
}

// An Anchor is a record that the log is known, from outside, to have had.
type Anchor struct {
	Seq  int64
	Hash string
	// When completes "record 5 is not what it was".
	When string
	// IfPruned is the result of a verification whose log starts after the record. It is nil if that is no fault.
	IfPruned error
}

// ProvesNothing is the IfPruned of an anchor that a person has given.
func ProvesNothing(seq int64) error {
	return actions.Errorf(actions.ErrConflict,
		"the log says that retention has removed record %d, so that head proves nothing", seq)
}

// ParseHead reads a head that an earlier verification has given.
func ParseHead(head string) (Anchor, error) {
	number, hash, _ := strings.Cut(strings.TrimSpace(head), ":")
	seq, err := strconv.ParseInt(number, 10, 64)
	if err != nil || seq < 1 || len(hash) != 2*sha256.Size {
		return Anchor{}, actions.Errorf(actions.ErrInvalid,
			"%.100q is not a head, such as an earlier verification printed", head)
	}
	return Anchor{Seq: seq, Hash: hash, When: "when that head was taken", IfPruned: ProvesNothing(seq)}, nil
}

// Verify checks the whole chain, and that each of the anchors is still in it.
func (s *Store) Verify(ctx context.Context, anchors ...Anchor) (Chain, error) {
	if err := s.Seal(ctx, waitIfBusy); err != nil {
		return Chain{}, err
	}

	v := verifier{unseen: slices.Clone(anchors), prunedHead: Link{}.Head()}
	err := s.queryUntimed(ctx, func(t *tx) {
		var link Link
		var index recordIndex
		t.query(`
			SELECT `+linkColumns+`, `+indexColumns+`
			FROM audit
			ORDER BY seq`,
		).each(append(link.columns(), index.columns()...), func() {
			t.fail(cmp.Or(v.checkLink(link), v.checkRecord(link, index), context.Cause(ctx)))
		})
		t.fail(cmp.Or(v.checkStart(), v.checkAnchors()))
	})
	return v.Chain, err
}

// VerifyTail checks only the hashes, from the earliest of the anchors on, or with no anchor from the start.
func (s *Store) VerifyTail(ctx context.Context, anchors ...Anchor) (Chain, error) {
	var from int64
	if len(anchors) > 0 {
		from = slices.MinFunc(anchors, func(a, b Anchor) int { return cmp.Compare(a.Seq, b.Seq) }).Seq
	}

	v := verifier{unseen: slices.Clone(anchors)}
	err := s.queryUntimed(ctx, func(t *tx) {
		// It starts at the last record up to the anchor, so that it knows where a log ends that has lost the anchor.
		var link Link
		t.query(`
			SELECT `+linkColumns+`
			FROM audit
			WHERE seq >= (SELECT COALESCE(max(seq), 0) FROM audit WHERE seq <= $1)
			ORDER BY seq`,
			from,
		).each(link.columns(), func() { t.fail(cmp.Or(v.checkLink(link), context.Cause(ctx))) })
		t.fail(v.checkAnchors())
	})
	return v.Chain, err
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

// maxStoringDelay bounds how long after its own time a record is stored. A call's record has the time of its start.
const maxStoringDelay = 24 * time.Hour

// A verifier checks a chain, link by link.
type verifier struct {
	Chain
	// beforeFirst is the link that the first one follows.
	beforeFirst Link
	// prunedHead is the last link that retention has removed, according to the latest record of retention.
	prunedHead string
	// firstTime is that of the first record.
	firstTime time.Time
	// unseen are the anchors that must still turn up.
	unseen []Anchor
}

func (v *verifier) checkLink(link Link) error {
	if v.Records == 0 {
		v.beforeFirst = Link{Seq: link.Seq - 1, Hash: link.Prev}
	}
	v.unseen = slices.DeleteFunc(v.unseen, func(a Anchor) bool { return a.Seq == link.Seq && a.Hash == link.Hash })
	return v.Append(link)
}

func (v *verifier) checkRecord(link Link, index recordIndex) error {
	var record audit.Record
	switch {
	case json.Unmarshal([]byte(link.Record), &record) != nil:
		return Broken("record %d has been changed or moved", link.Seq)
	case index != indexOf(record):
		return Broken("the columns by which record %d is found have been changed", link.Seq)
	case record.Event == audit.Retention:
		v.prunedHead = record.Digest
		v.PrunedBefore = record.Time
	}
	if v.Records == 1 {
		v.firstTime = record.Time
	}
	if latest := v.firstTime.Add(maxStoringDelay); v.PrunedBefore.After(latest) {
		v.PrunedBefore = latest
	}
	return nil
}

// checkStart checks, after the last link, that only retention has removed records from the start.
func (v *verifier) checkStart() error {
	if v.beforeFirst.Head() != v.prunedHead {
		return Broken("the records before %d have been removed, and not by retention", v.First)
	}
	return nil
}

// checkAnchors checks, after the last link, that the chain has had each anchor.
func (v *verifier) checkAnchors() error {
	for _, anchor := range v.unseen {
		isPruned := anchor.Seq <= v.beforeFirst.Seq
		switch {
		case isPruned && anchor.IfPruned == nil:
		case isPruned:
			return anchor.IfPruned
		case anchor.Seq > v.Last.Seq:
			return Broken("it ends at record %d, and went on to %d %s", v.Last.Seq, anchor.Seq, anchor.When)
		default:
			return Broken("record %d is not what it was %s", anchor.Seq, anchor.When)
		}
	}
	return nil
}
