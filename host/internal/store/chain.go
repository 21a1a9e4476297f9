package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
)

// ErrBroken is an audit log that has been changed.
var ErrBroken = errors.New("the audit log is broken")

// A Link is an audit record as it is stored and hashed.
type Link struct {
	Seq int64 `json:"seq"`
	// Prev is the hash of the record before, or "" for the first that there ever was.
	Prev string `json:"prev"`
	// Hash is the SHA-256 of Prev, Seq and Record, each of the first two followed by a newline.
	Hash string `json:"hash"`
	// Record is the exact JSON text of an [audit.Record].
	Record string `json:"record"`
}

func (l Link) sum() string {
	return actions.Digest(fmt.Appendf(nil, "%s\n%d\n%s", l.Prev, l.Seq, l.Record))
}

// Head names a record and, through its hash, all before it.
func (l Link) Head() string { return fmt.Sprint(l.Seq, ":", l.Hash) }

// A Verification says which records were found whole.
type Verification struct {
	Records int64 `json:"records"`
	// First is above 1 once retention has removed records.
	First int64 `json:"first,omitempty"`
	// Head is to be kept elsewhere, and given to a later verification.
	Head string `json:"head,omitempty"`
}

// Verify checks the whole chain, and that each of the heads is still in it.
func (s *Store) Verify(ctx context.Context, heads []string) (v Verification, err error) {
	wanted := map[string]int64{}
	for _, head := range heads {
		number, hash, _ := strings.Cut(head, ":")
		if wanted[head], err = strconv.ParseInt(number, 10, 64); err != nil || len(hash) != 64 {
			return v, actions.Errorf(actions.ErrInvalid, "%.100q is not a head, such as an earlier verification printed", head)
		}
	}
	if err := s.Seal(ctx, true); err != nil {
		return v, err
	}
	err = s.scan(ctx, func(t *tx) {
		broken := func(format string, args ...any) {
			t.fail(actions.Errorf(ErrBroken, "the audit log is broken: "+format, args...))
		}
		var link, last, start Link
		var index audit.Record
		var at time.Time
		removed := start.Head() // where the latest retention record says that the log now starts
		t.each([]any{&link.Seq, &link.Prev, &link.Hash, &link.Record, &index.Tenant, &index.Actor, &index.RunID, &index.ActionID, &index.Event, &index.Tool, millis{&at}}, func() {
			var r audit.Record
			if v.Records++; v.Records == 1 {
				start = Link{Seq: link.Seq - 1, Hash: link.Prev}
				last, v.First = start, link.Seq
			}
			switch {
			case link.Seq != last.Seq+1:
				broken("record %d has been removed", last.Seq+1)
			case link.Hash != link.sum() || json.Unmarshal([]byte(link.Record), &r) != nil:
				broken("record %d has been changed or moved", link.Seq)
			case link.Prev != last.Hash:
				broken("record %d does not follow from the one before, which has been replaced", link.Seq)
			case index != audit.Record{Tenant: r.Tenant, Actor: r.Actor, RunID: r.RunID, ActionID: r.ActionID, Event: r.Event, Tool: r.Tool}, at.UnixMilli() != r.Time.UnixMilli():
				broken("the columns by which record %d is found have been changed", link.Seq)
			case r.Event == audit.Retention:
				removed = r.Digest
			}
			last = link
			delete(wanted, link.Head())
		}, `SELECT seq, prev, hash, record, tenant, actor, run_id, action_id, event, tool, at FROM audit ORDER BY seq`)
		if start.Head() != removed {
			broken("the records before %d have been removed, and not by retention", v.First)
		}
		for _, seq := range wanted {
			switch {
			case seq <= start.Seq:
				t.fail(actions.Errorf(actions.ErrConflict, "the log says that retention has removed record %d, so that head proves nothing; it now starts at %d", seq, v.First))
			case seq > last.Seq:
				broken("it ends at record %d, and once went on to %d", last.Seq, seq)
			default:
				broken("record %d is not what it was when that head was taken", seq)
			}
		}
		if v.Records > 0 {
			v.Head = last.Head()
		}
	})
	return v, err
}

// maxPrune bounds one transaction of retention.
const maxPrune = 20_000

// Prune removes records from the start of the log that are older than a given age,
// and appends one that names the last of them. It reports whether there may be more.
func (s *Store) Prune(ctx context.Context, age time.Duration) (more bool, err error) {
	err = s.write(ctx, false, func(t *tx) {
		t.lock("audit")
		var link, last Link
		count, worth, old := 0, false, true
		t.each([]any{&link.Seq, &link.Hash, &link.Record}, func() {
			var r audit.Record
			if old = old && json.Unmarshal([]byte(link.Record), &r) == nil && t.now.Sub(r.Time) > age; old {
				last, count, worth = link, count+1, worth || r.Event != audit.Retention
			}
		}, `SELECT seq, hash, record FROM audit ORDER BY seq LIMIT $1`, maxPrune)
		if more = count == maxPrune; worth {
			t.chain(t.encode([]audit.Record{{Event: audit.Retention, Outcome: "removed", Actor: "retention", Digest: last.Head()}}))
			t.exec(`DELETE FROM audit WHERE seq <= $1`, last.Seq)
		}
	})
	return more, err
}
