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
	// Covered says that the row's effect accounts for it in full.
	Covered bool
	// Folded says that it is long, and that the row's effect or diff shows it better.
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
	// Effect is nil if nothing is known. OddChange says how it differs from that of most rows, if it does.
	Effect    *actions.Effect
	OddChange string
	// Fold is the group that stands for the row, if one does.
	Fold *Group
	// IsFilled says that the cells have the values that were sent in place of the row's references.
	IsFilled bool
}

// Row returns row n of the action.
func (v *View) Row(n int) *Row {
	r := &Row{N: n, Row: &v.Rows[n-1], State: &v.States[n-1], Warnings: v.RowWarnings(n), Effect: v.Effects[n]}
	_, r.Mine = slices.BinarySearch(v.Mine, n)

	call := r.Call
	if sent, isSent := v.sent[n]; isSent {
		call = sent
		r.IsFilled = true
	}
	var cell *Cell
	for _, leaf := range display.Leaves(call) {
		if cell == nil || cell.Name != leaf.Name {
			cell = &Cell{Name: leaf.Name}
			r.All = append(r.All, cell)
		}
		cell.Leaves = append(cell.Leaves, leaf)
		cell.length += len(leaf.Rest) + r.fullLength(leaf)
	}
	for _, cell := range r.All {
		cell.key = keyOf(cell.Leaves)
		cell.Covered = r.covers(cell.Name)
		isInDiff := cell.Name == "content" && strings.HasPrefix(r.Diff, "--- ")
		cell.Folded = isInDiff || cell.length > longCell && r.hasDiffOf(cell.Name)
	}
	return r
}

// longCell is the length from which a value is better shown by its diff.
const longCell = 80

func isWithin(cellName, argument string) bool {
	return cellName == argument || strings.HasPrefix(cellName, argument+".")
}

func (r *Row) covers(cellName string) bool {
	return r.Effect != nil && slices.ContainsFunc(r.Effect.Covers, func(a string) bool { return isWithin(cellName, a) })
}

func (r *Row) hasDiffOf(cellName string) bool {
	isIt := func(change actions.FieldChange) bool { return isWithin(cellName, change.Field) }
	return r.covers(cellName) || r.Effect != nil && slices.ContainsFunc(r.Effect.Changes, isIt)
}

// Marks says how the row is unlike the rest of its table. Each is safe to print.
func (r *Row) Marks() (marks []string) {
	if r.OddChange != "" {
		marks = append(marks, "its change differs from most rows: "+r.OddChange)
	}
	for _, cell := range slices.Concat(r.Cells, r.Others) {
		if cell.Odd != "" {
			marks = append(marks, cell.Name+": "+cell.Odd)
		}
	}
	return marks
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

// A Difference has the values in which two calls differ. A long text that both have is in Texts alone.
type Difference struct {
	Removed, Added []display.Leaf
	Texts          []actions.FieldChange
}

// Differ compares two calls.
func Differ(before, after actions.Call) *Difference {
	removed, added := display.Difference(before, after)
	longTexts := map[string]display.Leaf{}
	for _, leaf := range removed {
		if leaf.Kind == display.String {
			longTexts[leaf.Name+leaf.Rest] = leaf
		}
	}
	d := &Difference{}
	compared := map[display.Leaf]bool{}
	for _, now := range added {
		was, isText := longTexts[now.Name+now.Rest]
		isLong := max(len(was.Text), len(now.Text)) > longCell || strings.Contains(was.Text+now.Text, "\n")
		if !isText || now.Kind != display.String || !isLong {
			d.Added = append(d.Added, now)
			continue
		}
		compared[was] = true
		d.Texts = append(d.Texts, actions.FieldChange{Field: now.Name + now.Rest, TextDiff: display.Diff(was.Text, now.Text)})
	}
	d.Removed = slices.DeleteFunc(removed, func(leaf display.Leaf) bool { return compared[leaf] })
	return d
}

// Edited returns how a reviewer has changed the row, or nil.
func (r *Row) Edited() *Difference {
	if r.Edit == nil {
		return nil
	}
	return Differ(r.Edit.Original, r.Call)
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
	return Differ(*r.Change.Was, asked)
}

// Remarkable reports whether there is more to tell of the row than its cells.
func (r *Row) Remarkable() bool {
	isNewOrChanged := r.Change != nil && r.Change.Kind != actions.Same
	return isNewOrChanged || r.Warnings != nil || r.Diff != "" || r.Edit != nil || r.Note != ""
}
