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
)

type rowView struct {
	Action *host.Review
	Row    *row
	Facts  bridge.Facts
	// Sources are the rows whose results it takes, and Users those that take its own.
	Sources, Users actions.RowSet
	Unmet          string
	MayChange      bool
	Result         []byte
	Code           []codeLine
}

func (v *visit) row() error { return v.showRow(nil) }

func (v *visit) showRow(problem error) error {
	review, err := v.ReviewOutline(v.ctx, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	n, _ := strconv.Atoi(v.r.PathValue("row")) // anything else is 0
	if n < 1 || n > len(review.Rows) {
		return actions.Errorf(host.ErrNotFound, "%s has no such row", review.ID)
	}
	if err := v.Expand(v.ctx, review, n); err != nil {
		return err
	}
	r := newRow(review, n)
	view := rowView{Action: review, Row: r, Facts: review.Tools[r.Tool], Sources: slices.Compact(slices.Sorted(slices.Values(r.Sources()))),
		MayChange: review.Barred == nil && review.Eligible(n, review.Reviewer)}
	if r.Others = r.all; r.Status == actions.Pending && r.Needs != nil {
		view.Unmet = actions.Unmet(r.Needs, r.Votes)
	}
	for i, other := range review.Rows {
		if slices.Contains(other.Sources(), n) {
			view.Users = append(view.Users, i+1)
		}
	}
	results, err := v.Results(v.ctx, review.ID, n, n, 0)
	if view.Result = results[n]; err != nil {
		return err
	} else if view.Code, err = v.code(review.RunID, map[int]bool{r.Line: true}); err != nil {
		return err
	}
	return v.show(page{Template: "row", Section: "inbox", Title: fmt.Sprint("Row ", n), problem: problem}, view)
}

// changeRow edits or settles. After a refusal, the form keeps what was typed.
func (v *visit) changeRow() (err error) {
	id, did := v.r.PathValue("id"), "settle"
	n, _ := strconv.Atoi(v.r.PathValue("row")) // anything else is 0, which is no row
	switch do := v.r.PostFormValue("do"); do {
	case "edit":
		var arguments bytes.Buffer
		if did, err = do, json.Compact(&arguments, []byte(v.param("arguments"))); err != nil {
			err = actions.Errorf(host.ErrInvalid, "the arguments are not JSON: %v", err)
		} else {
			_, err = v.Edit(v.ctx, id, host.Edit{Row: n, Digest: v.param("digest"), Arguments: arguments.Bytes()})
		}
	case "succeeded", "failed":
		settlement := actions.Settlement{Row: n, Succeeded: do == "succeeded", Note: v.param("reason")}
		if result := v.param("result"); result != "" {
			settlement.Result = []byte(result)
		}
		_, err = v.Settle(v.ctx, id, settlement)
	default:
		err = actions.Errorf(host.ErrInvalid, "the form does not say what to do")
	}
	if err != nil {
		return v.showRow(err)
	}
	return v.redirect("/actions/" + id + "?did=" + did)
}
