package auditlog

import (
	"cmp"
	"context"
	"slices"

	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/host/internal/words"
)

// MaxTrails bounds the trails of one search, and the actions in which it looks for them.
const MaxTrails = 10

// A Match is a record that a search has found.
type Match struct {
	audit.Record
	// Trails are those of the record's rows that the search fits. Each is given once, with the newest of its matches.
	Trails []Trail `json:"trails,omitempty"`
}

// A Trail is all that the log says of one row: who asked for it, who decided it, what was sent and how that ended.
type Trail struct {
	RunID    string `json:"run_id"`
	ActionID string `json:"action_id"`
	Row      int    `json:"row"`
	Tool     string `json:"tool_name"`
	// Records are oldest first.
	Records []audit.Record `json:"records"`
}

// Search returns the records that match a filter, oldest first. If the filter has words, the newest matches come with
// the trails of their rows.
func (s *Service) Search(ctx context.Context, actor auth.Actor, filter store.Filter) ([]Match, error) {
	records, err := s.List(ctx, actor, filter)
	if err != nil {
		return nil, err
	}
	matches := make([]Match, len(records))
	for i, record := range records {
		matches[i].Record = record
	}
	if filter.Text == "" {
		return matches, nil
	}

	tracers := map[string]*tracer{}
	room := MaxTrails
	for i := len(matches) - 1; i >= 0 && room > 0; i-- {
		match := &matches[i]
		if tracers[match.ActionID] == nil && match.ActionID != "" && len(tracers) < MaxTrails {
			history, err := s.Store.History(ctx, scopeOf(actor), match.ActionID)
			if err != nil {
				return nil, err
			}
			tracers[match.ActionID] = newTracer(history, filter)
		}
		if tracer := tracers[match.ActionID]; tracer != nil {
			match.Trails = tracer.trails(match.Record, room)
			room -= len(match.Trails)
		}
	}
	return matches, nil
}

// AbsentWords returns those of a search's words that no record in the actor's scope has.
func (s *Service) AbsentWords(ctx context.Context, actor auth.Actor, text string) (absent []string, _ error) {
	for _, word := range words.InQuery(text) {
		records, err := s.List(ctx, actor, store.Filter{Text: word, Limit: 1})
		if err != nil {
			return nil, err
		}
		if len(records) == 0 && !slices.Contains(absent, word) {
			absent = append(absent, word)
		}
	}
	return absent, nil
}

// A tracer finds the trails that fit a search, among the rows of one action.
type tracer struct {
	history store.History
	terms   []string
	tool    string
	// termsOf has those of the terms that a record has, by the record's number.
	termsOf map[int64][]string
	// isTraced has the rows that have been looked at.
	isTraced map[int]bool
}

func newTracer(history store.History, filter store.Filter) *tracer {
	return &tracer{
		history:  history,
		terms:    words.OfQuery(filter.Text),
		tool:     filter.Tool,
		termsOf:  map[int64][]string{},
		isTraced: map[int]bool{},
	}
}

// trails returns the trails of those of a record's rows that fit, and that no earlier call has returned.
func (t *tracer) trails(record audit.Record, limit int) (trails []Trail) {
	rows := slices.DeleteFunc(t.history.RowsOf(record), func(n int) bool { return t.isTraced[n] })
	for _, n := range rows {
		if len(trails) == limit {
			break
		}
		t.isTraced[n] = true
		if trail := t.trailOf(record, n); t.fits(trail) {
			trails = append(trails, trail)
		}
	}
	return trails
}

func (t *tracer) trailOf(record audit.Record, n int) Trail {
	trail := Trail{RunID: record.RunID, ActionID: record.ActionID, Row: n, Records: t.history.Of(n)}
	for _, r := range trail.Records {
		trail.Tool = cmp.Or(trail.Tool, r.Tool)
	}
	return trail
}

// fits reports whether a trail's records have all the terms between them.
func (t *tracer) fits(trail Trail) bool {
	if t.tool != "" && trail.Tool != t.tool {
		return false
	}
	found := words.Set{}
	for _, record := range trail.Records {
		if _, isKnown := t.termsOf[record.Seq]; !isKnown {
			has := store.WordsOf(record)
			t.termsOf[record.Seq] = slices.DeleteFunc(slices.Clone(t.terms), func(term string) bool { return !has[term] })
		}
		for _, term := range t.termsOf[record.Seq] {
			found[term] = true
		}
	}
	return len(found) == len(t.terms)
}
