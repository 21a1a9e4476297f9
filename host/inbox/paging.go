package inbox

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/display"
	"github.com/drawbridge/drawbridge/host/internal/review"
)

// A page has at most pageRows of one tool. Its tools share twice that many rows, and pageBytes, but each shows at
// least one row.
const (
	pageRows  = 250
	pageBytes = 512 << 10
)

// A lens is how a reviewer has filtered and sorted the rows. An empty field does nothing.
type lens struct {
	tool string
	// text is in lower case.
	text string
	// show is "odd", "noted" or a status.
	show string
	// sort is "status", or "=" and an argument's name.
	sort       string
	descending bool
	// from is how many of the tool's matching rows are passed over.
	from int
}

func (v *visit) lens() lens {
	from, _ := strconv.Atoi(v.param("from")) // anything else is the top
	return lens{
		tool:       v.param("tool"),
		text:       strings.ToLower(v.param("q")),
		show:       v.param("show"),
		sort:       v.param("sort"),
		descending: v.param("order") == "descending",
		from:       from,
	}
}

// apply returns a table's matching rows, in order.
func (l lens) apply(table *review.Table) []*review.Row {
	if l.tool != "" && l.tool != table.Tool {
		return nil
	}
	rows := slices.DeleteFunc(slices.Clone(table.All), func(r *review.Row) bool { return !l.shows(r) || !l.finds(r) })

	column := slices.Index(table.Columns, strings.TrimPrefix(l.sort, "="))
	switch {
	case l.sort == "status":
		slices.SortStableFunc(rows, func(a, b *review.Row) int { return cmp.Compare(a.Status, b.Status) })
	case l.folds():
		slices.SortStableFunc(rows, func(a, b *review.Row) int { return foldRank(table, a) - foldRank(table, b) })
	case column >= 0:
		slices.SortStableFunc(rows, func(a, b *review.Row) int { return compareCells(a.Cells[column], b.Cells[column]) })
	}
	if l.descending {
		slices.Reverse(rows)
	}
	return rows
}

// folds reports whether rows that are alike are folded together. A reviewer who filters or sorts wants each by itself.
func (l lens) folds() bool { return l.text == "" && l.show == "" && l.sort == "" && !l.descending }

// foldRank puts the rows that are in no fold first, and then those of each fold together.
func foldRank(table *review.Table, r *review.Row) int {
	if r.Fold == nil {
		return -1
	}
	return slices.Index(table.Groups, r.Fold)
}

func (l lens) shows(r *review.Row) bool {
	switch l.show {
	case "":
		return true
	case "odd":
		return r.Odd
	case "noted":
		return r.Remarkable()
	}
	return l.show == string(r.Status)
}

func (l lens) finds(r *review.Row) bool {
	if l.text == "" {
		return true
	}
	isIn := func(text string) bool { return strings.Contains(strings.ToLower(text), l.text) }
	for _, cell := range r.All {
		if slices.ContainsFunc(cell.Leaves, func(leaf display.Leaf) bool { return isIn(leaf.Text) }) {
			return true
		}
	}
	isNamed := func(record actions.Record) bool { return isIn(record.Name) }
	if r.Effect != nil && slices.ContainsFunc(r.Effect.Records, isNamed) {
		return true
	}
	return isIn(r.Reason) || isIn(r.Note) || isIn(string(r.Result))
}

// compareCells orders cells by their first values, with numbers by size, and the cells that have no value last.
func compareCells(a, b *review.Cell) int {
	if a.Leaves == nil || b.Leaves == nil {
		return len(b.Leaves) - len(a.Leaves)
	}
	x, y := a.Leaves[0], b.Leaves[0]
	if x.Kind != display.Number || y.Kind != display.Number {
		return cmp.Or(cmp.Compare(x.Kind, y.Kind), cmp.Compare(x.Text, y.Text))
	}
	first, _ := a.Magnitude()
	second, _ := b.Magnitude()
	return cmp.Or(cmp.Compare(first, second), cmp.Compare(x.Text, y.Text))
}

// A tablePage is the part of a table that a page shows.
type tablePage struct {
	*review.Table
	// Rows are those of the Matching rows that come after the first From, and fit.
	Rows           []*shownRow
	From, Matching int
	// Parts has the same rows: first any that are in no fold, and then those of each fold.
	Parts []*tablePart
	// Previous is the From of the page before.
	Previous int
}

// A tablePart is rows that stand together on a page. Fold is nil for those that are always in view.
type tablePart struct {
	Fold *review.Group
	Rows []*shownRow
}

// A shownRow is a row with the start of its result.
type shownRow struct {
	*review.Row
	Outcome string
}

// First and Last count among the matching rows, from 1.
func (t *tablePage) First() int { return t.From + 1 }
func (t *tablePage) Last() int  { return t.From + len(t.Rows) }

// page chooses those of a table's matching rows that are shown. The action has so many tables.
func (l lens) page(table *review.Table, matching []*review.Row, tables int) *tablePage {
	t := &tablePage{Table: table, Matching: len(matching)}
	if l.tool != "" { // only the page of one tool can be turned, and it has all the room
		t.From = min(max(l.from, 0), max(len(matching)-1, 0))
		tables = 1
	}
	before, rest := matching[:t.From], matching[t.From:]
	t.Previous = t.From - countFitting(slices.Backward(before), tables)
	for _, r := range rest[:countFitting(slices.All(rest), tables)] {
		shown := &shownRow{Row: r}
		t.Rows = append(t.Rows, shown)
		var fold *review.Group
		if l.folds() {
			fold = r.Fold
		}
		if len(t.Parts) == 0 || t.Parts[len(t.Parts)-1].Fold != fold {
			t.Parts = append(t.Parts, &tablePart{Fold: fold})
		}
		part := t.Parts[len(t.Parts)-1]
		part.Rows = append(part.Rows, shown)
	}
	return t
}

// countFitting returns how many of the first rows fit into one table's share of a page.
func countFitting(rows iter.Seq2[int, *review.Row], tables int) (count int) {
	room := pageBytes / tables
	maxRows := min(pageRows, 2*pageRows/tables)
	for _, r := range rows {
		room -= weightOf(r)
		if count > 0 && (room < 0 || count >= maxRows) {
			break
		}
		count++
	}
	return count
}

// weightOf returns about what a row adds to a page, in bytes.
func weightOf(r *review.Row) int {
	const markupPerValue = 100
	weight := r.Weight()
	if e := r.Effect; e != nil {
		for _, record := range e.Records {
			for _, field := range record.Holds {
				weight += len(field.Value) + markupPerValue
			}
		}
		for _, change := range e.Changes {
			for _, edit := range change.Edits {
				weight += len(edit.Was) + len(edit.Now) + 2*markupPerValue
			}
		}
	}
	for _, cell := range r.All {
		for _, leaf := range cell.Leaves {
			weight += len(leaf.Name) + len(leaf.Rest) + markupPerValue
		}
	}
	return weight
}
