package inbox

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/display"
)

const (
	maxColumns, maxHeading = 8, 100
	// A page has at most pageRows of one tool. Its tools share twice that many, and pageBytes, but each shows at least one row.
	pageRows, pageBytes = 250, 512 << 10
)

// A cell is one argument of one row.
type cell struct {
	Name   string
	Leaves []display.Leaf
	// Odd says how it stands out, if it does. Usual says that most rows have the same.
	Odd   string
	Usual bool
	// Folded says that the row's diff shows it better.
	Folded bool
	key    string
	// length is that of its text in full.
	length int
}

// A row is one of an action's, as a page shows it.
type row struct {
	N int
	*actions.Row
	*actions.State
	// Cells has one for each column, without leaves if the row leaves that argument out. Others have no column.
	Cells, Others []*cell
	Odd, Mine     bool
	Outcome       string // the start of its result

	all []*cell
	// weight is about what it adds to a page, in bytes.
	weight int
}

func newRow(review *host.Review, n int) *row {
	r := &row{N: n, Row: &review.Rows[n-1], State: &review.States[n-1]}
	_, r.Mine = slices.BinarySearch(review.Mine, n)
	for _, l := range display.Leaves(r.Call) {
		if len(r.all) == 0 || r.all[len(r.all)-1].Name != l.Name {
			r.all = append(r.all, &cell{Name: l.Name})
		}
		last := r.all[len(r.all)-1]
		last.Leaves = append(last.Leaves, l)
		last.length += len(l.Rest) + len(l.Text)
		if r.Abridged != nil && l.Kind == display.String {
			last.length += actions.FullLength(l.Text) - len(l.Text)
		}
		r.weight += len(l.Name) + len(l.Rest) + 100
	}
	r.weight += r.Weight()
	for _, c := range r.all {
		var key strings.Builder
		for _, l := range c.Leaves {
			fmt.Fprint(&key, l.Rest, l.Kind[:1], len(l.Text), ":", l.Text)
		}
		c.key, c.Folded = key.String(), c.Name == "content" && strings.HasPrefix(r.Diff, "--- ")
	}
	return r
}

type difference struct{ Removed, Added []display.Leaf }

func differ(before, after actions.Call) *difference {
	removed, added := display.Difference(before, after)
	return &difference{removed, added}
}

// Edited is how a reviewer changed the row, or nil.
func (r *row) Edited() *difference {
	if r.Edit == nil {
		return nil
	}
	return differ(r.Edit.Original, r.Call)
}

// Changed is how the script changed it since the earlier plan, or nil.
func (r *row) Changed() *difference {
	if r.Change == nil || r.Change.Was == nil {
		return nil
	} else if r.Edit != nil {
		return differ(*r.Change.Was, r.Edit.Original)
	}
	return differ(*r.Change.Was, r.Call)
}

// Remarkable says that there is more to tell of it than its cells.
func (r *row) Remarkable() bool {
	c := r.Change
	hasHistory := c != nil && (c.Kind != actions.Same || c.Rejected != "" || c.Skipped != nil || c.EditedBy != "")
	return hasHistory || r.Diff != "" || r.Edit != nil || r.Repeats != nil || r.Note != ""
}

// A table is the rows of one tool.
type table struct {
	Tool string
	bridge.Facts
	Restricted bool
	Total      int
	// Common are the arguments that all rows have alike, and Columns name those that differ.
	Common  []*cell
	Columns []string
	// Reason is that of every row, unless Reasons is set.
	Reason, KeyPlace       string
	Reasons, Others, Ended bool

	// Rows are those on the page: the matching ones after the first From.
	Rows           []*row
	From, Matching int
	// Previous is where the page before starts.
	Previous string
	all      []*row
}

// tablesOf puts the tools that can do most harm first.
func tablesOf(review *host.Review) (tables []*table) {
	byTool := map[string]*table{}
	for n := 1; n <= len(review.Rows); n++ {
		r := newRow(review, n)
		t := byTool[r.Tool]
		if t == nil {
			t = &table{Tool: r.Tool, Facts: review.Tools[r.Tool], Restricted: r.Class == string(tool.RestrictedAdmin), Reason: r.Reason, KeyPlace: r.KeyPlace}
			byTool[r.Tool], tables = t, append(tables, t)
		}
		t.all, t.Total, t.Reasons, t.Ended = append(t.all, r), t.Total+1, t.Reasons || r.Reason != t.Reason, t.Ended || r.Attempts > 0
	}
	for _, t := range tables {
		t.layOut()
	}
	harmless := func(t *table) bool { return !t.Destructive && !t.Restricted }
	return slices.Concat(slices.DeleteFunc(slices.Clone(tables), harmless), slices.DeleteFunc(tables, func(t *table) bool { return !harmless(t) }))
}

// layOut gives each argument its place. Every cell of a row is in exactly one of Common, Cells and Others.
func (t *table) layOut() {
	var names []string
	cells := map[string][]*cell{}
	for _, r := range t.all {
		for _, c := range r.all {
			if cells[c.Name] == nil {
				names = append(names, c.Name)
			}
			cells[c.Name] = append(cells[c.Name], c)
		}
	}
	common := map[string]bool{}
	for _, name := range names {
		all := cells[name]
		if t.Total == 1 {
			break
		} else if len(all) == t.Total && !slices.ContainsFunc(all, func(c *cell) bool { return c.key != all[0].key }) {
			t.Common, common[name] = append(t.Common, all[0]), true
			continue
		}
		if usual := markOdd(all, t.Total); usual != nil {
			for _, c := range all {
				c.Usual = c.key == usual.key
			}
		}
		if len(t.Columns) < maxColumns && len(name) <= maxHeading {
			t.Columns = append(t.Columns, name)
		}
	}
	for _, r := range t.all {
		for _, name := range t.Columns {
			absent := &cell{Name: name}
			if mostly(len(cells[name]), t.Total) {
				absent.Odd = "most rows have this"
			}
			r.Cells = append(r.Cells, absent)
		}
		for _, c := range r.all {
			if i := slices.Index(t.Columns, c.Name); i >= 0 {
				r.Cells[i] = c
			} else if !common[c.Name] {
				r.Others, t.Others = append(r.Others, c), true
			}
		}
		r.Odd = slices.ContainsFunc(slices.Concat(r.Cells, r.Others), func(c *cell) bool { return c.Odd != "" })
	}
}

// A lens is how a reviewer has filtered and sorted the rows.
type lens struct {
	// show is "odd", "noted", a status or empty. sort is "status", "=" and an argument's name, or empty.
	tool, text, show, sort string
	descending             bool
	from                   int
}

func (l lens) passes(r *row) bool {
	has := func(text string) bool { return strings.Contains(strings.ToLower(text), l.text) }
	return (l.tool == "" || l.tool == r.Tool) &&
		(l.show == "" || l.show == string(r.Status) || l.show == "odd" && r.Odd || l.show == "noted" && r.Remarkable()) &&
		(l.text == "" || has(r.Reason) || has(r.Note) || slices.ContainsFunc(r.all, func(c *cell) bool {
			return slices.ContainsFunc(c.Leaves, func(l display.Leaf) bool { return has(l.Text) })
		}))
}

func compareCells(a, b *cell) int {
	if a.Leaves == nil || b.Leaves == nil {
		return len(b.Leaves) - len(a.Leaves)
	}
	x, y := a.Leaves[0], b.Leaves[0]
	if x.Kind != display.Number || y.Kind != display.Number {
		return cmp.Or(cmp.Compare(x.Kind, y.Kind), cmp.Compare(x.Text, y.Text))
	}
	first, _ := a.magnitude()
	second, _ := b.magnitude()
	return cmp.Or(cmp.Compare(first, second), cmp.Compare(x.Text, y.Text))
}

// look fills in the page's rows, for one of so many tables. It returns all that match.
func (t *table) look(l lens, tables int) []*row {
	rows := slices.DeleteFunc(slices.Clone(t.all), func(r *row) bool { return !l.passes(r) })
	if i := slices.Index(t.Columns, strings.TrimPrefix(l.sort, "=")); l.sort == "status" {
		slices.SortStableFunc(rows, func(a, b *row) int { return cmp.Compare(a.Status, b.Status) })
	} else if i >= 0 {
		slices.SortStableFunc(rows, func(a, b *row) int { return compareCells(a.Cells[i], b.Cells[i]) })
	}
	if l.descending {
		slices.Reverse(rows)
	}
	if t.Matching = len(rows); l.tool != "" {
		t.From, tables = min(max(l.from, 0), max(len(rows)-1, 0)), 1
	}
	fitting := func(rows iter.Seq2[int, *row]) (n int) {
		room := pageBytes / tables
		for _, r := range rows {
			if room -= r.weight; n > 0 && (room < 0 || n >= min(pageRows, 2*pageRows/tables)) {
				break
			}
			n++
		}
		return n
	}
	t.Rows, t.Previous = rows[t.From:][:fitting(slices.All(rows[t.From:]))], fmt.Sprint(t.From-fitting(slices.Backward(rows[:t.From])))
	return rows
}

// These are for paging.

func (t *table) First() int { return t.From + 1 }
func (t *table) Last() int  { return t.From + len(t.Rows) }
