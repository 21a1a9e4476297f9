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
	// maxRowTerms bounds the terms that a decision takes from its rows' arguments. The rows' own records have the rest.
	maxRowTerms = 50_000
)

// An indexEntry is the terms of one record, with spaces between them.
type indexEntry struct {
	seq   int64
	terms string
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

// indexOneBatch returns the number of the last record that is then in the index. The terms are made outside the
// transaction, which stores them only if no other process has done so meanwhile.
func (s *Store) indexOneBatch(ctx context.Context) (indexed int64, err error) {
	var from Link
	var isStale bool
	var links []Link
	err = s.read(ctx, func(t *tx) {
		from, isStale = t.lastIndexed()
		var link Link
		t.query(`SELECT `+linkColumns+` FROM audit WHERE seq > $1 ORDER BY seq LIMIT $2`, from.Seq, indexBatch).
			each(link.columns(), func() { links = append(links, link) })
	})
	switch {
	case err != nil:
		return 0, err
	case isStale:
		return 0, s.emptyIndex(ctx, from)
	case links == nil:
		return math.MaxInt64, nil
	}

	entries, err := s.entriesOf(ctx, links)
	if err != nil {
		return 0, err
	}
	to := links[len(entries)-1]
	return to.Seq, s.write(context.WithoutCancel(ctx), relaxed, func(t *tx) {
		if t.moveLastIndexed(from, to) {
			t.db.addTerms(t, entries)
		}
	})
}

// lastIndexed returns the last record in the index. isStale says that the log no longer has that record.
func (t *tx) lastIndexed() (last Link, isStale bool) {
	t.query(`
		SELECT seq, hash,
			seq > 0 AND NOT EXISTS (SELECT 1 FROM audit a WHERE a.seq = i.seq AND a.hash = i.hash)
		FROM audit_indexed i`,
	).scan(&last.Seq, &last.Hash, &isStale)
	return last, isStale
}

// moveLastIndexed reports false, and changes nothing, if from is not the last record in the index.
func (t *tx) moveLastIndexed(from, to Link) bool {
	return t.exec(`UPDATE audit_indexed SET seq = $2, hash = $3 WHERE seq = $1`, from.Seq, to.Seq, to.Hash) > 0
}

func (s *Store) emptyIndex(ctx context.Context, last Link) error {
	return s.write(context.WithoutCancel(ctx), relaxed, func(t *tx) {
		if t.moveLastIndexed(last, Link{}) {
			t.db.removeAllTerms(t)
		}
	})
}

// entriesOf returns the entries of as many of the first links as fit into a batch, and at least one.
func (s *Store) entriesOf(ctx context.Context, links []Link) (entries []indexEntry, err error) {
	var history History // of the action that was needed last
	termCount := 0
	for _, link := range links {
		record := link.Read()
		terms := WordsOf(record)
		terms[fieldTerm("tenant", record.Tenant)] = true
		terms[fieldTerm("event", string(record.Event))] = true
		terms[fieldTerm("tool", record.Tool)] = true

		lacksItsCalls := record.ActionID != "" && record.Arguments == ""
		if lacksItsCalls {
			if history.ActionID != record.ActionID {
				if history, err = s.History(ctx, Scope{}, record.ActionID); err != nil {
					return nil, err
				}
			}
			addTermsOfCalls(terms, history.CallsOf(record))
		}

		entries = append(entries, indexEntry{link.Seq, strings.Join(slices.Collect(maps.Keys(terms)), " ")})
		if termCount += len(terms); termCount >= maxBatchTerms {
			break
		}
	}
	return entries, nil
}

// addTermsOfCalls lets a decision be found by the tools and arguments of its rows.
func addTermsOfCalls(terms words.Set, calls []audit.Record) {
	tools := map[string]bool{}
	for _, call := range calls {
		tools[call.Tool] = true
		if len(terms) < maxRowTerms {
			terms.AddJSON(call.Arguments)
		}
	}
	for tool := range tools {
		terms.Add(tool)
		terms[fieldTerm("tool", tool)] = true
	}
}
