package inbox

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/internal/review"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// A rowPage is all that the page of one row shows.
type rowPage struct {
	Action *review.View
	Row    *review.Row
	Facts  bridge.Facts
	// Sources are the rows whose results it takes, and Users those that take its own.
	Sources, Users actions.RowSet
	// Unmet says what its quorum still lacks.
	Unmet string
	// MayChange says that the viewer can edit or settle it.
	MayChange bool
	Result    []byte
	Code      []codeLine
	// Needed are the values that settling it must give. Basis changes with its call.
	Needed   []needed
	Basis    string
	Conflict *conflict
}

func newRowPage(view *review.View, n int) *rowPage {
	r := view.Row(n)
	p := &rowPage{
		Action:    view,
		Row:       r,
		Facts:     view.Tools[r.Tool],
		Sources:   slices.Compact(slices.Sorted(slices.Values(r.ReferencedRows()))),
		Needed:    neededOf(view.Action, n),
		Basis:     basisOf(r),
		MayChange: view.Barred == nil && view.Eligible(n, view.Reviewer),
	}
	if r.Status == actions.Pending && r.Needs != nil {
		p.Unmet = actions.Unmet(r.Needs, r.Votes)
	}
	for i, other := range view.Rows {
		if slices.Contains(other.ReferencedRows(), n) {
			p.Users = append(p.Users, i+1)
		}
	}
	return p
}

// rowNumber returns 0, which is no row, if the path has no number.
func (v *visit) rowNumber() int {
	n, _ := strconv.Atoi(v.r.PathValue("row"))
	return n
}

func (v *visit) row() error { return v.showRow(nil) }

// showRow shows the page, and above it any problem with the request that led here.
func (v *visit) showRow(problem error) error {
	reviews := v.host.Reviews
	watch, err := v.watchAddress(v.r.PathValue("id"))
	if err != nil {
		return err
	}
	if problem != nil { // an update would take away what was typed
		watch = ""
	}
	view, err := reviews.View(v.ctx, v.actor, v.r.PathValue("id"), store.Outline)
	if err != nil {
		return err
	}
	n := v.rowNumber()
	if n < 1 || n > len(view.Rows) {
		return actions.Errorf(host.ErrNotFound, "%s has no such row", view.ID)
	}
	if err := reviews.Expand(v.ctx, view, n); err != nil {
		return err
	}

	data := newRowPage(view, n)
	data.Conflict = v.conflictWith(view, data.Row)
	results, err := reviews.Results(v.ctx, v.actor, view.ID, n, n, 0)
	if err != nil {
		return err
	}
	data.Result = results[n]
	if data.Code, err = v.code(view.RunID, map[int]bool{data.Row.Line: true}); err != nil {
		return err
	}
	title := fmt.Sprint("Row ", n)
	return v.show(page{Template: "row", Section: "inbox", Title: title, Watch: watch, problem: problem}, data)
}
