package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/display"
	"github.com/drawbridge/drawbridge/host/internal/effect"
)

const (
	// maxGroups is how many different changes a table's summary names. With more, it names only the fields.
	maxGroups = 6
	// minFold is how many rows must be alike to be folded together.
	minFold = 5
	// maxPhrases bounds the changes that one group names, and maxPhraseValue each value in those.
	maxPhrases     = 3
	maxPhraseValue = 60
)

// A Group is the rows of a table that make the same change.
type Group struct {
	// Change reads like `status: "open" → "closed"`. It is safe to print.
	Change string
	Rows   actions.RowSet
	// Odd says that most of the table's rows make another change. Change then has only how this one differs.
	Odd bool
	// Folded counts the rows that are so alike that one of them can stand for all, and Shared has the other arguments
	// that those have in common, and that not all the table's rows have.
	Folded int
	Shared []*Cell

	rows []*Row
}

// A phrase is one change of a row. Two rows make the same change if they have the same keys.
type phrase struct{ key, text string }

// phrasesOf returns what a row's effect says, apart from which records it is about. With fieldsOnly, it has no values.
func phrasesOf(e *actions.Effect, fieldsOnly bool) (phrases []phrase) {
	plain := func(text string) []phrase { return []phrase{{key: text, text: text}} }
	switch {
	case e == nil || e.Unread != "":
		return plain("not known")
	case e.Kind == actions.Deletes:
		return plain("deleted")
	case e.Kind == actions.ChangesNothing:
		return plain("no change")
	case e.Kind == actions.Concerns:
		return plain("change not known")
	}
	short := func(text string) string { return display.Line(actions.Clip(text, maxPhraseValue)) }
	for _, change := range e.Changes {
		field := short(change.Field)
		switch {
		case fieldsOnly:
			phrases = append(phrases, plain(field+" changes, each in its own way")...)
		case change.Edits == nil:
			key := fmt.Sprintf("%q %q %q", change.Field, change.Was, change.Now)
			phrases = append(phrases, phrase{key, field + ": " + short(change.Was) + " → " + short(change.Now)})
		default:
			for _, edit := range change.Edits {
				phrases = append(phrases, phraseOfEdit(change.Field, edit))
			}
			if change.EditsOmitted > 0 {
				phrases = append(phrases, plain(display.Count(change.EditsOmitted, "more edit"))...)
			}
		}
	}
	return phrases
}

func phraseOfEdit(field string, edit actions.TextEdit) phrase {
	quoted := func(text string) string { return display.Quoted(actions.Clip(text, maxPhraseValue)) }
	text := quoted(edit.Was) + " → " + quoted(edit.Now)
	if edit.Setting != "" {
		text += " for " + quoted(edit.Setting)
	}
	return phrase{key: fmt.Sprintf("%q %q %q %q", field, edit.Setting, edit.Was, edit.Now), text: text}
}

func keyOfPhrases(phrases []phrase) string {
	keys := make([]string, len(phrases))
	for i, p := range phrases {
		keys[i] = p.key
	}
	slices.Sort(keys)
	return strings.Join(keys, "\n")
}

func join(phrases []phrase) string {
	var texts []string
	for _, p := range phrases[:min(len(phrases), maxPhrases)] {
		texts = append(texts, p.text)
	}
	if len(phrases) > maxPhrases {
		texts = append(texts, fmt.Sprintf("and %d more", len(phrases)-maxPhrases))
	}
	return strings.Join(texts, ", ")
}

// groupBy returns the groups of some rows, the largest first.
func groupBy(rows []*Row, fieldsOnly bool) (groups []*Group) {
	byKey := map[string]*Group{}
	for _, r := range rows {
		phrases := phrasesOf(r.Effect, fieldsOnly)
		key := keyOfPhrases(phrases)
		if byKey[key] == nil {
			byKey[key] = &Group{Change: join(phrases)}
			groups = append(groups, byKey[key])
		}
		byKey[key].rows = append(byKey[key].rows, r)
		byKey[key].Rows = append(byKey[key].Rows, r.N)
	}
	slices.SortStableFunc(groups, func(a, b *Group) int { return len(b.rows) - len(a.rows) })
	return groups
}

// group finds the rows that make the same change, marks those that differ from most, and folds those that are alike.
func (t *Table) group() {
	saysWhatChanges := func(r *Row) bool { return r.Effect != nil && r.Effect.Kind != actions.Concerns }
	if !slices.ContainsFunc(t.All, saysWhatChanges) {
		return
	}
	t.Groups = groupBy(t.All, false)
	hasMajority := mostly(len(t.Groups[0].rows), len(t.All))
	if !hasMajority && len(t.Groups) > maxGroups {
		t.Groups = groupBy(t.All, true)
		return
	}
	if hasMajority {
		usual := phrasesOf(t.Groups[0].rows[0].Effect, false)
		for _, g := range t.Groups[1:] {
			g.markOdd(usual)
		}
	}
	for _, g := range t.Groups {
		g.fold()
	}
}

// markOdd says how a group differs from the usual change.
func (g *Group) markOdd(usual []phrase) {
	own := phrasesOf(g.rows[0].Effect, false)
	extra := slices.DeleteFunc(slices.Clone(own), func(p phrase) bool { return slices.Contains(usual, p) })
	switch {
	case len(extra) == 0:
		g.Change = "only " + g.Change
	case len(own)-len(extra) == len(usual):
		g.Change = "also " + join(extra)
	}
	g.Odd = true
	for _, r := range g.rows {
		r.Odd = true
		r.OddChange = g.Change
	}
}

// fold folds the rows that have the commonest other arguments, and nothing else to remark on. So a fold hides no
// value that it does not show once.
func (g *Group) fold() {
	alike := map[string][]*Row{}
	var commonest []*Row
	for _, r := range g.rows {
		if !r.canFold() {
			continue
		}
		var key strings.Builder
		fmt.Fprintf(&key, "%q %s", r.Reason, r.Status)
		for _, cell := range r.Uncovered() {
			fmt.Fprintf(&key, " %q %q", cell.Name, cell.key)
		}
		rows := append(alike[key.String()], r)
		alike[key.String()] = rows
		if len(rows) > len(commonest) {
			commonest = rows
		}
	}
	if len(commonest) < minFold {
		return
	}
	g.Folded = len(commonest)
	g.Shared = commonest[0].Uncovered()
	for _, r := range commonest {
		r.Fold = g
	}
}

func (r *Row) canFold() bool {
	e := r.Effect
	isKnown := e != nil && (e.Kind == actions.Changes || e.Kind == actions.ChangesNothing) && e.Caveat == ""
	isOneRecord := isKnown && len(e.Records) == 1 && e.RecordsOmitted == 0
	hasHistory := r.Edit != nil || r.Change != nil && r.Change.Kind != actions.Same
	return isOneRecord && !r.Odd && !hasHistory && r.Warnings == nil && r.Note == ""
}

// Uncovered returns those of the row's Cells and Others that have a value, and that its effect does not account for.
func (r *Row) Uncovered() []*Cell {
	return slices.DeleteFunc(slices.Concat(r.Cells, r.Others), func(c *Cell) bool { return c.Leaves == nil || c.Covered })
}

// FoldedRows returns the rows that one can stand for.
func (g *Group) FoldedRows() []*Row {
	return slices.DeleteFunc(slices.Clone(g.rows), func(r *Row) bool { return r.Fold == nil })
}

// noun returns what the table's rows are about, such as "200 tickets".
func (t *Table) noun() string {
	count, kind := 0, ""
	for _, r := range t.All {
		if r.Effect == nil || r.Effect.Records == nil {
			count++
			continue
		}
		count += len(r.Effect.Records) + r.Effect.RecordsOmitted
		kind = cmp.Or(kind, r.Effect.Records[0].Kind)
	}
	kind = cmp.Or(kind, "record")
	isOnceEach := !slices.ContainsFunc(t.All, func(r *Row) bool { return r.Effect != nil && r.Effect.Caveat != "" })
	switch {
	case !isOnceEach:
		return display.Count(len(t.All), "write") + " to " + effect.Plural(kind)
	case count == 1:
		return "1 " + kind
	}
	return strings.TrimSuffix(display.Count(count, ""), "s") + effect.Plural(kind)
}

// Sentence sums up what the table's rows change, as in `200 tickets: status: "open" → "closed"`. It is safe to print,
// and empty if nothing is known.
func (t *Table) Sentence() string {
	switch {
	case t.Groups == nil:
		return ""
	case len(t.Groups) == 1:
		return t.noun() + ": " + t.Groups[0].Change
	}
	first := t.Groups[0]
	if others := len(t.All) - len(first.rows); t.Groups[1].Odd {
		verb := "differ"
		if others == 1 {
			verb = "differs"
		}
		return fmt.Sprintf("%s: %s in %d, and %d %s", t.noun(), first.Change, len(first.rows), others, verb)
	}
	var parts []string
	for _, g := range t.Groups[:min(len(t.Groups), maxGroups)] {
		parts = append(parts, fmt.Sprintf("%s in %d", g.Change, len(g.rows)))
	}
	if len(t.Groups) > maxGroups {
		parts = append(parts, "and "+display.Count(len(t.Groups)-maxGroups, "other change"))
	}
	return t.noun() + ": " + strings.Join(parts, "; ")
}

// OddGroups returns the first few groups that differ from most rows.
func (t *Table) OddGroups() []*Group {
	if len(t.Groups) < 2 || !t.Groups[1].Odd {
		return nil
	}
	return t.Groups[1:min(len(t.Groups), maxGroups)]
}

// Subject names the record of a group that has one row. It is safe to print.
func (g *Group) Subject() string {
	if e := g.rows[0].Effect; len(g.rows) == 1 && e != nil && e.Records != nil {
		return display.Line(e.Records[0].String())
	}
	return ""
}
