package inbox

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/display"
	"github.com/drawbridge/drawbridge/host/internal/review"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

const (
	// maxOutcome is how much of a result stands in a table. The row's own page has it all.
	maxOutcome = 200
	maxReads   = 30
	maxUses    = 10
)

// An actionPage is all that the page of an action shows.
type actionPage struct {
	*review.View
	*review.Summary
	Run *host.Report
	// Shown has the part of each table that is on the page.
	Shown []*tablePage
	// Matching are those of Mine that the filter lets through, and OffPage those of them that the page has no room for.
	Matching, OffPage actions.RowSet
	// Unseen counts those of Mine that are not on the page.
	Unseen int
	// Totals counts the rows of all the run's actions, and Actions those actions.
	Totals  []total
	Actions int

	Code  []codeLine
	Reads []audit.Record

	// Draft, if not nil, is a decision that a sign-in has interrupted. Ticked are the rows that it had selected, unless
	// they have changed since.
	Draft  *draft
	Ticked actions.RowSet
	// RejectReason and SkipReason are what the two dialogs start with.
	RejectReason, SkipReason string
	// SignInCommand opens this page as a reviewer.
	SignInCommand string
}

// fillIn puts a draft, which may be nil, into the page's form.
func (a *actionPage) fillIn(d *draft) {
	if d == nil || a.Status() != actions.StatusPending {
		return
	}
	a.Draft = d
	if d.Digest == a.Digest {
		a.Ticked = d.Rows()
	}
	switch d.Verb {
	case "reject":
		a.RejectReason = d.Reason
	case "skip":
		a.SkipReason = d.Reason
	}
}

func newActionPage(view *review.View, l lens) *actionPage {
	a := &actionPage{View: view, Summary: view.Summarise(), Unseen: len(view.Mine)}
	isOnPage := map[int]bool{}
	for _, table := range a.Tables {
		matching := l.apply(table)
		for _, r := range matching {
			if r.Mine {
				a.Matching = append(a.Matching, r.N)
			}
		}
		shown := l.page(table, matching, len(a.Tables))
		for _, r := range shown.Rows {
			if r.Mine {
				a.Unseen--
				isOnPage[r.N] = true
			}
		}
		a.Shown = append(a.Shown, shown)
	}
	slices.Sort(a.Matching)
	a.OffPage = slices.DeleteFunc(slices.Clone(a.Matching), func(n int) bool { return isOnPage[n] })
	return a
}

// Basis changes whenever the form that the page holds would be refused.
func (a *actionPage) Basis() string {
	if a.Mine == nil {
		return ""
	}
	return a.Digest + a.Mine.String()
}

func (a *actionPage) firstReferring() []int { return a.Referring[:min(len(a.Referring), maxUses)] }

// Uses lists the first rows that take values from earlier ones.
func (a *actionPage) Uses() (uses []string) {
	for _, n := range a.firstReferring() {
		described := a.Rows[n-1].Described()
		for _, pointer := range slices.Sorted(maps.Keys(described)) {
			argument, source := strings.TrimPrefix(pointer, "/"), actions.Clip(described[pointer], maxOutcome)
			uses = append(uses, fmt.Sprintf("Row %d: %s ← %s", n, argument, source))
		}
	}
	return uses
}

func (v *visit) action() error { return v.showAction(v.keptDraft(), nil) }

// showAction shows the page with any draft in its form, and above it any problem with the request that led here.
func (v *visit) showAction(d *draft, problem error) error {
	id := v.r.PathValue("id")
	watch, err := v.watchAddress(id)
	if err != nil {
		return err
	}
	l := v.lens()
	detail := store.Outline
	if l.text != "" { // a search needs all the text
		detail = store.Whole
	}
	view, err := v.host.Reviews.View(v.ctx, v.actor, id, detail)
	if err != nil {
		return err
	}

	if l.text != "" {
		if err := v.host.Reviews.LoadResults(v.ctx, v.actor, view); err != nil {
			return err
		}
	}

	a := newActionPage(view, l)
	a.SignInCommand = v.signInCommand("/actions/" + view.ID)
	a.RejectReason = v.r.PostFormValue("reason")
	a.SkipReason = v.r.PostFormValue("skip_reason")
	a.fillIn(d)
	if err := v.expand(a); err != nil {
		return err
	}
	if a.Run, err = v.host.Runs.Report(v.ctx, v.actor, a.RunID); err != nil {
		return err
	}
	if err := v.addOutcomes(a); err != nil {
		return err
	}
	if err := v.addScript(a); err != nil {
		return err
	}
	if err := v.addTotals(a); err != nil {
		return err
	}
	p := page{Template: "action", Section: "inbox", Title: a.Headline, Watch: watch, problem: problem}
	p.Done = doneOn(view, v.param("did"))
	return v.show(p, a)
}

// A total counts the rows that have a status.
type total struct {
	Status actions.RowStatus
	Rows   int
}

// addTotals counts the rows of a run that has ended.
func (v *visit) addTotals(a *actionPage) error {
	if !a.Run.Status.Ended() {
		return nil
	}
	all, err := v.host.Reviews.List(v.ctx, v.actor, host.Filter{RunID: a.RunID})
	if err != nil {
		return err
	}
	counted := map[string]bool{}
	for _, status := range review.StatusesByUrgency {
		sum := total{Status: status}
		for _, action := range all {
			// The unreached rows of an earlier plan were taken up by the one that replaced it.
			isTakenUp := status == actions.Lapsed && action.ID != all[0].ID
			if action.Counts[status] > 0 && !isTakenUp {
				sum.Rows += action.Counts[status]
				counted[action.ID] = true
			}
		}
		if sum.Rows > 0 {
			a.Totals = append(a.Totals, sum)
		}
	}
	a.Actions = len(counted)
	return nil
}

func wentWrong(status actions.RowStatus) bool {
	return status == actions.Failed || status == actions.Unknown
}

// Mood is the class of the action's status, which is good news only if some row has succeeded and none has failed.
func (a *actionPage) Mood() string {
	switch {
	case a.Status() != actions.StatusDone:
		return string(a.Status())
	case slices.ContainsFunc(a.Counts, func(c review.StatusRows) bool { return wentWrong(c.Status) }):
		return "failed"
	case a.RowsWith(actions.Succeeded) == nil:
		return ""
	}
	return "done"
}

// RunMood is the same for the run's ending.
func (a *actionPage) RunMood() string {
	switch {
	case slices.ContainsFunc(a.Totals, func(t total) bool { return wentWrong(t.Status) }):
		return "bad"
	case a.Run.Status == host.Completed:
		return "good"
	}
	return ""
}

// expand puts the whole of each value that the page shows in place of its abridgement.
func (v *visit) expand(a *actionPage) error {
	var abridged []*review.Row
	for _, table := range a.Shown {
		if table.Rows == nil {
			continue
		}
		abridged = append(abridged, table.All[0]) // the first row has the values that all share
		for _, r := range table.Rows {
			abridged = append(abridged, r.Row)
		}
	}
	abridged = slices.DeleteFunc(abridged, func(r *review.Row) bool { return r.Abridged == nil })

	var numbers []int
	for _, r := range abridged {
		numbers = append(numbers, r.N)
	}
	if err := v.host.Reviews.Expand(v.ctx, a.View, append(numbers, a.firstReferring()...)...); err != nil {
		return err
	}
	for _, r := range abridged {
		for i, whole := range a.Row(r.N).All {
			r.All[i].Leaves = whole.Leaves
		}
	}
	return nil
}

func (v *visit) addOutcomes(a *actionPage) error {
	// One more byte than is shown tells whether a result has been cut.
	results, err := v.host.Reviews.Results(v.ctx, v.actor, a.ID, 1, len(a.Rows), maxOutcome+1)
	if err != nil {
		return err
	}
	for _, table := range a.Shown {
		for _, r := range table.Rows {
			r.Outcome = actions.Clip(string(results[r.N]), maxOutcome)
		}
	}
	return nil
}

// addScript adds the code, with the rows' lines marked, and the reads that came before the action.
func (v *visit) addScript(a *actionPage) (err error) {
	lines := map[int]bool{}
	for _, row := range a.Rows {
		lines[row.Line] = true
	}
	if a.Code, err = v.code(a.RunID, lines); err != nil {
		return err
	}
	a.Reads, err = v.host.Audit.List(v.ctx, v.actor, host.Filter{
		RunID:  a.RunID,
		Event:  string(audit.Call),
		Direct: true,
		Until:  a.CreatedAt.Add(time.Millisecond),
		Limit:  maxReads,
	})
	return err
}

// download must come after the action has been found, which shows that its id is one of ours and safe in a header.
func (v *visit) download(media, extension string) {
	v.w.Header().Set("Content-Type", media)
	v.w.Header().Set("Content-Disposition", "attachment; filename="+v.r.PathValue("id")+extension)
}

func (v *visit) exportArrow() error {
	data, err := v.host.Reviews.Export(v.ctx, v.actor, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	v.download("application/vnd.apache.arrow.file", ".arrow")
	_, _ = v.w.Write(data) // it fails only if the browser has gone
	return nil
}

func (v *visit) exportCSV() error {
	action, err := v.host.Reviews.Action(v.ctx, v.actor, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	v.download("text/csv; charset=utf-8", ".csv")
	_ = display.CSV(v.w, action) // it fails only if the browser has gone
	return nil
}
