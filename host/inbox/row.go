package inbox

import (
	"bytes"
	"encoding/json"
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
}

func newRowPage(view *review.View, n int) *rowPage {
	r := view.Row(n)
	p := &rowPage{
		Action:    view,
		Row:       r,
		Facts:     view.Tools[r.Tool],
		Sources:   slices.Compact(slices.Sorted(slices.Values(r.ReferencedRows()))),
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
	results, err := reviews.Results(v.ctx, v.actor, view.ID, n, n, 0)
	if err != nil {
		return err
	}
	data.Result = results[n]
	if data.Code, err = v.code(view.RunID, map[int]bool{data.Row.Line: true}); err != nil {
		return err
	}
	return v.show(page{Template: "row", Section: "inbox", Title: fmt.Sprint("Row ", n), problem: problem}, data)
}

// changeRow edits or settles. After a refusal, the form keeps what was typed.
func (v *visit) changeRow() error {
	id := v.r.PathValue("id")
	var did string
	var err error
	switch button := v.r.PostFormValue("do"); button {
	case "edit":
		did, err = "edit", v.editRow(id)
	case "succeeded", "failed":
		did, err = "settle", v.settleRow(id, button == "succeeded")
	default:
		err = actions.Errorf(host.ErrInvalid, "the form does not say what to do")
	}
	if err != nil {
		return v.showRow(err)
	}
	return v.redirect("/actions/" + id + "?did=" + did)
}

func (v *visit) editRow(id string) error {
	var arguments bytes.Buffer
	if err := json.Compact(&arguments, []byte(v.param("arguments"))); err != nil {
		return actions.Errorf(host.ErrInvalid, "the arguments are not JSON: %v", err)
	}
	edit := review.Edit{Row: v.rowNumber(), Digest: v.param("digest"), Arguments: arguments.Bytes()}
	_, err := v.host.Reviews.Edit(v.ctx, v.actor, id, edit)
	return err
}

func (v *visit) settleRow(id string, succeeded bool) error {
	settlement := actions.Settlement{Row: v.rowNumber(), Succeeded: succeeded, Note: v.param("reason")}
	if result := v.param("result"); result != "" {
		settlement.Result = []byte(result)
	}
	_, err := v.host.Reviews.Settle(v.ctx, v.actor, id, settlement)
	return err
}
