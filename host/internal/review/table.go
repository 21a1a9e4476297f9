package review

import (
	"slices"

	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

const (
	maxColumns = 8
	// narrowColumns is how many columns fit beside each other.
	narrowColumns = 4
	// maxHeading bounds the name of an argument that gets a column.
	maxHeading = 100
)

// A Table is the rows of one tool. Every cell of a row is in exactly one of Common, its Cells and its Others.
type Table struct {
	Tool string
	bridge.Facts
	// Restricted says that only admins may call the tool.
	Restricted bool
	Warnings   []Warning
	All        []*Row
	// Common are the arguments that all rows have alike, and Columns name those that differ.
	Common  []*Cell
	Columns []string
	// Reason is the first row's. ReasonsDiffer says that another row has another.
	Reason        string
	ReasonsDiffer bool
	// KeyPlace is where the calls carry their effect keys, if they do.
	KeyPlace string
	// Accounts are those that the calls use. There are several only if someone signed in during the planning.
	Accounts []string
	// Groups has the rows by what they change, the commonest first. It is nil if that is not known of any.
	Groups []*Group
	// HasEffects says that some row has an effect.
	HasEffects bool
	// HasOthers says that some row has Others, and HasSent that some row has been sent.
	HasOthers, HasSent bool
}

// IsHarmful reports whether the tool is one of those that can do most harm.
func (t *Table) IsHarmful() bool { return t.Destructive || t.Restricted }

// tables returns a table for each tool, with the harmful ones first.
func (v *View) tables() []*Table {
	var inOrder []*Table
	byTool := map[string]*Table{}
	for n := 1; n <= len(v.Rows); n++ {
		r := v.Row(n)
		if byTool[r.Tool] == nil {
			byTool[r.Tool] = &Table{
				Tool:       r.Tool,
				Facts:      v.Tools[r.Tool],
				Restricted: r.Class == string(tool.RestrictedAdmin),
				Warnings:   v.ToolWarnings(r.Tool),
				Reason:     r.Reason,
				KeyPlace:   r.KeyPlace,
			}
			inOrder = append(inOrder, byTool[r.Tool])
		}
		t := byTool[r.Tool]
		t.All = append(t.All, r)
		t.ReasonsDiffer = t.ReasonsDiffer || r.Reason != t.Reason
		if r.Account != "" && !slices.Contains(t.Accounts, r.Account) {
			t.Accounts = append(t.Accounts, r.Account)
		}
		t.HasEffects = t.HasEffects || r.Effect != nil
		t.HasSent = t.HasSent || r.Attempts > 0
	}

	var harmful, harmless []*Table
	for _, t := range inOrder {
		t.layOut()
		t.group()
		if t.IsHarmful() {
			harmful = append(harmful, t)
		} else {
			harmless = append(harmless, t)
		}
	}
	return slices.Concat(harmful, harmless)
}

// layOut gives each argument its place, and marks the odd cells.
func (t *Table) layOut() {
	var names []string
	peers := map[string][]*Cell{} // the cells of each argument
	for _, r := range t.All {
		for _, cell := range r.All {
			if peers[cell.Name] == nil {
				names = append(names, cell.Name)
			}
			peers[cell.Name] = append(peers[cell.Name], cell)
		}
	}

	isCommon := map[string]bool{}
	if len(t.All) > 1 { // a single row has nothing to be compared with
		for _, name := range names {
			isCommon[name] = t.placeArgument(name, peers[name])
		}
	}
	// The columns with marks come first, so that a wide table has them in view.
	rank := map[string]int{}
	for name, cells := range peers {
		if slices.ContainsFunc(cells, func(c *Cell) bool { return c.Odd != "" }) {
			rank[name] = -1
		}
	}
	if len(t.Columns) > narrowColumns {
		slices.SortStableFunc(t.Columns, func(a, b string) int { return rank[a] - rank[b] })
	}
	t.Columns = t.Columns[:min(len(t.Columns), maxColumns)]
	for _, r := range t.All {
		t.placeCells(r, peers, isCommon)
	}
}

// placeArgument makes an argument common to all rows, or else offers it a column.
func (t *Table) placeArgument(name string, cells []*Cell) (isCommon bool) {
	differs := func(c *Cell) bool { return c.key != cells[0].key }
	if len(cells) == len(t.All) && !slices.ContainsFunc(cells, differs) {
		t.Common = append(t.Common, cells[0])
		return true
	}
	markOdd(cells, len(t.All))
	if len(name) <= maxHeading {
		t.Columns = append(t.Columns, name)
	}
	return false
}

// placeCells fills in a row's Cells and Others.
func (t *Table) placeCells(r *Row, peers map[string][]*Cell, isCommon map[string]bool) {
	for _, name := range t.Columns {
		absent := &Cell{Name: name}
		if mostly(len(peers[name]), len(t.All)) {
			absent.Odd = "most rows have this"
		}
		r.Cells = append(r.Cells, absent)
	}
	for _, cell := range r.All {
		if cell.Folded && cell.Covered { // documents differ anyway, so only their changes are compared
			cell.Odd = ""
		}
		if column := slices.Index(t.Columns, cell.Name); column >= 0 {
			r.Cells[column] = cell
		} else if !isCommon[cell.Name] {
			r.Others = append(r.Others, cell)
			t.HasOthers = true
		}
	}
	isOdd := func(c *Cell) bool { return c.Odd != "" }
	r.Odd = slices.ContainsFunc(r.Cells, isOdd) || slices.ContainsFunc(r.Others, isOdd)
}
