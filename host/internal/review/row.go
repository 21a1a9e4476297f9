package review

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/display"
)

// A Cell is one argument of one row.
type Cell struct {
	Name string
	// Leaves are the single values in the argument. It is nil if the row leaves the argument out.
	Leaves []display.Leaf
	// Odd says how the cell stands out among its peers, if it does.
	Odd string
	// Usual says that most rows have the same.
	Usual bool
	// Folded says that the row's diff shows it better.
	Folded bool

	// key is the same for cells with the same value.
	key string
	// length is that of its text in full, even if the row is abridged.
	length int
}

// Magnitude returns a number's value, and the length of anything else. The cell must have a value.
func (c *Cell) Magnitude() (size float64, isNumber bool) {
	if leaf := c.Leaves[0]; leaf.Kind == display.Number && len(c.Leaves) == 1 {
		size, _ = strconv.ParseFloat(leaf.Text, 64) // one that is out of range gives an infinity
		return size, true
	}
	return float64(c.length), false
}

// A Row is one of an action's, with its arguments as cells.
type Row struct {
	N int
	*actions.Row
	*actions.State
	// All has a cell for each argument.
	All []*Cell
	// In a [Table], Cells has one for each column, and Others those that have no column and are not common to all rows.
	Cells, Others []*Cell
	// Odd says that one of those is odd.
	Odd bool
	// Mine says that the reviewer can approve it.
	Mine     bool
	Warnings []Warning
}

// Row returns row n of the action.
func (v *View) Row(n int) *Row {
	r := &Row{N: n, Row: &v.Rows[n-1], State: &v.States[n-1], Warnings: v.RowWarnings(n)}
	_, r.Mine = slices.BinarySearch(v.Mine, n)

	var cell *Cell
	for _, leaf := range display.Leaves(r.Call) {
		if cell == nil || cell.Name != leaf.Name {
			cell = &Cell{Name: leaf.Name}
			r.All = append(r.All, cell)
		}
		cell.Leaves = append(cell.Leaves, leaf)
		cell.length += len(leaf.Rest) + r.fullLength(leaf)
	}
	for _, cell := range r.All {
		cell.key = keyOf(cell.Leaves)
		cell.Folded = cell.Name == "content" && strings.HasPrefix(r.Diff, "--- ")
	}
	return r
}

func (r *Row) fullLength(leaf display.Leaf) int {
	if r.Abridged != nil && leaf.Kind == display.String {
		return actions.FullLength(leaf.Text)
	}
	return len(leaf.Text)
}

func keyOf(leaves []display.Leaf) string {
	var key strings.Builder
	for _, leaf := range leaves {
		fmt.Fprint(&key, leaf.Rest, leaf.Kind[:1], len(leaf.Text), ":", leaf.Text)
	}
	return key.String()
}

// A Difference has the values in which two calls differ.
type Difference struct{ Removed, Added []display.Leaf }

func differ(before, after actions.Call) *Difference {
	removed, added := display.Difference(before, after)
	return &Difference{Removed: removed, Added: added}
}

// Edited returns how a reviewer has changed the row, or nil.
func (r *Row) Edited() *Difference {
	if r.Edit == nil {
		return nil
	}
	return differ(r.Edit.Original, r.Call)
}

// Changed returns how the script has changed the row since the earlier plan, or nil.
func (r *Row) Changed() *Difference {
	if r.Change == nil || r.Change.Was == nil {
		return nil
	}
	asked := r.Call
	if r.Edit != nil {
		asked = r.Edit.Original
	}
	return differ(*r.Change.Was, asked)
}

// Remarkable reports whether there is more to tell of the row than its cells.
func (r *Row) Remarkable() bool {
	isNewOrChanged := r.Change != nil && r.Change.Kind != actions.Same
	return isNewOrChanged || r.Warnings != nil || r.Diff != "" || r.Edit != nil || r.Note != ""
}
