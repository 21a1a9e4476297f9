package store

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/internal/words"
)

// The audit log's index has the terms of each record. It is filled after the records are stored, so that no call waits
// for it, and is brought up to date before each search.

const (
	// indexBatch bounds the records that one transaction indexes, and maxBatchTerms their terms.
	indexBatch    = 1000
	maxBatchTerms = 50_000
	// maxParts bounds the entries of one record.
	maxParts = 100
)

// An indexEntry is terms of one record, with spaces between them. A decision whose rows have more terms than fit into
// one transaction has several entries, each with some of the rows.
type indexEntry struct {
	// key is keyOf the record for its last entry, and one less for each before that.
	key   int64
	terms string
	count int
}

func keyOf(seq int64) int64 { return seq * maxParts }

func seqOf(key int64) int64 { return (key + maxParts - 1) / maxParts }

// An indexEnd is the last entry in the index, and the hash of its record.
type indexEnd struct {
	key  int64
	hash string
}

// fieldTerm returns the term of the records whose field has exactly a value. No word gives such a term.
func fieldTerm(field, value string) string {
	return "§" + actions.Digest([]byte(field + " " + value))[:12]
}

// WordsOf returns the terms of what a record itself says.
func WordsOf(r audit.Record) words.Set {
	terms := words.Set{}
	terms.Add(string(r.Event), r.Outcome, r.Actor, r.OSUser, r.Tenant, r.Credential, r.Via)
	terms.Add(r.RunID, r.ActionID, r.Tool, r.Rule, r.Reason, r.Error)
	terms.AddJSON(r.Arguments)
	return terms
}

// Index adds the audit records that are new to the index. If ctx ends first, its error says how far it has come.
func (s *Store) Index(ctx context.Context) error {
	var last int64
	err := s.query(ctx, func(t *tx) { t.query(`SELECT COALESCE(max(seq), 0) FROM audit`).scan(&last) })
	for err == nil {
		var indexed int64
		indexed, err = s.indexOneBatch(ctx)
		if err != nil || indexed >= last {
			break
		}
		if ctx.Err() != nil {
			return actions.Errorf(ErrUnavailable,
				"the audit log is still being indexed, at record %d of %d; try again shortly", indexed, last)
		}
	}
	return err
}

// indexOneBatch returns the number of the last record that is then wholly in the index. The terms are made outside the
// transactions, each of which stores them only if no other process has done so meanwhile.
func (s *Store) indexOneBatch(ctx context.Context) (indexed int64, err error) {
	var end indexEnd
	var isStale bool
	var links []Link
	err = s.read(ctx, func(t *tx) {
		end, isStale = t.indexEnd()
		var link Link
		t.query(`SELECT `+linkColumns+` FROM audit WHERE seq > $1 ORDER BY seq LIMIT $2`, end.key/maxParts, indexBatch).
			each(link.columns(), func() { links = append(links, link) })
	})
	switch {
	case err != nil:
		return 0, err
	case isStale:
		return 0, s.emptyIndex(ctx, end)
	case links == nil:
		return math.MaxInt64, nil
	}

	w := indexWriter{store: s, end: end}
	var history History // of the action that was needed last
	for _, link := range links {
		record := link.Read()
		lacksItsCalls := record.ActionID != "" && record.Arguments == ""
		var calls []audit.Record
		if lacksItsCalls {
			if history.ActionID != record.ActionID {
				if history, err = s.History(ctx, Scope{}, record.ActionID); err != nil {
					return 0, err
				}
			}
			calls = history.CallsOf(record)
		}
		for _, entry := range entriesOf(record, calls) {
			w.add(ctx, entry, link.Hash)
		}
		if w.hasStopped() {
			break
		}
	}
	w.flush(ctx)
	return w.end.key / maxParts, w.err
}

// indexEnd returns the end of the index. isStale says that the log no longer has that entry's record.
func (t *tx) indexEnd() (end indexEnd, isStale bool) {
	t.query(`SELECT key, hash FROM audit_indexed`).scan(&end.key, &end.hash)
	return end, end.key > 0 && !t.exists(`FROM audit WHERE seq = $1 AND hash = $2`, seqOf(end.key), end.hash)
}

// moveIndexEnd reports false, and changes nothing, if the index does not end at from.
func (t *tx) moveIndexEnd(from, to indexEnd) bool {
	return t.exec(`UPDATE audit_indexed SET key = $2, hash = $3 WHERE key = $1`, from.key, to.key, to.hash) > 0
}

func (s *Store) emptyIndex(ctx context.Context, end indexEnd) error {
	return s.write(context.WithoutCancel(ctx), relaxed, func(t *tx) {
		if t.moveIndexEnd(end, indexEnd{}) {
			t.db.removeAllTerms(t)
		}
	})
}

// An indexWriter stores entries in order, in transactions of a bounded size.
type indexWriter struct {
	store *Store
	// end is that of the stored entries, and nextEnd that of the waiting ones.
	end, nextEnd indexEnd
	waiting      []indexEntry
	waitingTerms int

	// isOvertaken says that another process has stored these entries.
	isOvertaken bool
	err         error
}

func (w *indexWriter) hasStopped() bool { return w.isOvertaken || w.err != nil }

func (w *indexWriter) add(ctx context.Context, entry indexEntry, hash string) {
	if entry.key <= w.end.key { // it is a part that an earlier batch has stored
		return
	}
	w.waiting = append(w.waiting, entry)
	w.nextEnd = indexEnd{entry.key, hash}
	if w.waitingTerms += entry.count; w.waitingTerms >= maxBatchTerms {
		w.flush(ctx)
	}
}

func (w *indexWriter) flush(ctx context.Context) {
	if w.waiting == nil || w.hasStopped() {
		return
	}
	w.err = w.store.write(context.WithoutCancel(ctx), relaxed, func(t *tx) {
		if w.isOvertaken = !t.moveIndexEnd(w.end, w.nextEnd); !w.isOvertaken {
			t.db.addTerms(t, w.waiting)
		}
	})
	if !w.hasStopped() {
		w.end = w.nextEnd
	}
	w.waiting = nil
	w.waitingTerms = 0
}

// entriesOf returns a record's entries. calls are those of its rows, by whose tools and arguments it is found too.
func entriesOf(record audit.Record, calls []audit.Record) (entries []indexEntry) {
	newPart := func() words.Set {
		terms := WordsOf(record)
		terms[fieldTerm("tenant", record.Tenant)] = true
		terms[fieldTerm("event", string(record.Event))] = true
		terms[fieldTerm("tool", record.Tool)] = true
		return terms
	}
	terms := newPart()
	ownTerms := len(terms)
	endPart := func() {
		text := strings.Join(slices.Collect(maps.Keys(terms)), " ")
		entries = append(entries, indexEntry{terms: text, count: len(terms)})
	}

	for _, call := range calls {
		if len(terms)-ownTerms >= maxBatchTerms {
			if len(entries) == maxParts-1 {
				break
			}
			endPart()
			terms = newPart()
		}
		terms.Add(call.Tool)
		terms.AddJSON(call.Arguments)
		terms[fieldTerm("tool", call.Tool)] = true
	}
	endPart()

	for i := range entries {
		entries[i].key = keyOf(record.Seq) - int64(len(entries)-1-i)
	}
	return entries
}
