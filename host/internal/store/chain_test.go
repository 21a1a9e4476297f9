package store

import (
	"testing"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
)

func (f *fixture) addRecords(count int, at time.Time) {
	f.Helper()
	for range count {
		f.must(f.store.Audit(f.Context(), audit.Record{Event: audit.Call, Actor: "agent", Time: at}))
	}
}

func (f *fixture) anchor(head string) Anchor {
	f.Helper()
	anchor, err := ParseHead(head)
	f.must(err)
	return anchor
}

func (f *fixture) verify(anchors ...Anchor) Chain {
	f.Helper()
	v, err := f.store.Verify(f.Context(), anchors...)
	f.must(err)
	return v
}

func TestHostsAppendToOneChain(t *testing.T) {
	f := newFixture(t)
	stored := f.race(func(s *Store) bool {
		return s.Audit(t.Context(), audit.Record{Event: audit.Call}) == nil && s.Seal(t.Context(), false) == nil
	})
	if v := f.verify(); stored == 0 || v.Records != int64(stored) {
		t.Fatalf("%d records were stored, and %d verified", stored, v.Records)
	}
}

func TestVerifyFindsTampering(t *testing.T) {
	for name, statement := range map[string]string{
		"a changed record":   `UPDATE audit SET record = replace(record, 'agent', 'other') WHERE seq = 2`,
		"a changed column":   `UPDATE audit SET actor = 'other' WHERE seq = 2`,
		"a missing start":    `DELETE FROM audit WHERE seq = 1`,
		"a missing middle":   `DELETE FROM audit WHERE seq = 2`,
		"a missing end":      `DELETE FROM audit WHERE seq = 3`,
		"an emptied history": `DELETE FROM audit`,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.addRecords(3, time.Now())
			head := f.verify().Head

			f.exec(statement)
			_, err := f.store.Verify(t.Context(), f.anchor(head))
			f.wantError(err, ErrBroken)
		})
	}
}

func TestPruningKeepsTheChainWhole(t *testing.T) {
	f := newFixture(t)
	f.addRecords(2, time.Now().Add(-48*time.Hour))
	oldHead := f.verify().Head
	f.addRecords(1, time.Now())
	newHead := f.verify().Head

	_, err := f.store.Prune(t.Context(), 24*time.Hour)
	f.must(err)
	if v := f.verify(f.anchor(newHead)); v.First != 3 || v.Records != 2 { // the second is the record of the pruning
		t.Fatalf("got %+v", v)
	}
	_, err = f.store.Verify(t.Context(), f.anchor(oldHead))
	f.wantError(err, actions.ErrConflict)
}

func TestAClaimLeavesNoRecordBeforeItsOutcome(t *testing.T) {
	f := newFixture(t)
	a := f.approved(1)
	ledger := ledgerOf(f.take(f.store, a.RunID), a, 1)
	before := f.verify()

	f.must(f.claim(ledger))
	if after := f.verify(); after != before {
		t.Fatalf("the log went from %+v to %+v", before, after)
	}
	f.must(f.succeed(ledger))
	if after := f.verify(f.anchor(before.Head)); after.Records != before.Records+1 {
		t.Fatalf("the log went from %+v to %+v", before, after)
	}
}
