package inbox

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/display"
)

const (
	// maxOutcome is how much of a result stands in a table. The row's own page has it all.
	maxOutcome = 200
	maxReads   = 30
	maxUses    = 10
)

// An actionView is all that the page of an action shows.
type actionView struct {
	*host.Review
	Headline string
	Run      *host.Report
	// Reason is the agent's, if all rows have the same.
	Reason string
	Tables []*table
	// Matching are those of Mine that the filter lets through, and Unseen counts those of Mine that are not on the page.
	Matching                         actions.RowSet
	Unseen                           int
	Odd, Noted, Repeated, Dependants actions.RowSet
	Destructive, Restricted          int
	Batched                          bool
	Counts                           []rowCount
	Finished                         int
	Decisions                        []*decision
	// Risk says what rejecting a row can do to the others.
	Risk bool

	Code  []codeLine
	Reads []audit.Record
}

type rowCount struct {
	Status actions.RowStatus
	Rows   actions.RowSet
}

// A decision is what someone has done to some rows.
type decision struct {
	What, By, Why string
	At            time.Time
	Rows          actions.RowSet
}

func decisionsOf(a *actions.Action) (all []*decision) {
	known := map[[3]string]*decision{}
	add := func(n int, at time.Time, what, by, why string) {
		key := [3]string{what, by, why}
		if known[key] == nil {
			known[key] = &decision{What: what, By: by, Why: why, At: at}
			all = append(all, known[key])
		}
		known[key].Rows = append(known[key].Rows, n)
	}
	for i, s := range a.States {
		if edit := a.Rows[i].Edit; edit != nil {
			add(i+1, time.Time{}, "Edited", edit.By, "")
		}
		switch {
		case s.Status == actions.Rejected:
			add(i+1, s.DecidedAt, "Rejected", s.DecidedBy, s.Note)
		case s.Status == actions.Skipped:
			add(i+1, s.DecidedAt, "Skipped", s.DecidedBy, s.Note)
		case s.DecidedBy != "" && s.AsShown:
			add(i+1, s.DecidedAt, "Approved as shown", s.DecidedBy, "")
		case s.DecidedBy != "":
			add(i+1, s.DecidedAt, "Approved", s.DecidedBy, "")
		case s.Status == actions.Pending && a.Rows[i].Needs != nil:
			var names []string
			for _, vote := range s.Votes {
				names = append(names, vote.By)
			}
			add(i+1, time.Time{}, "Quorum", strings.Join(names, ", "), actions.Unmet(a.Rows[i].Needs, s.Votes))
		}
		if s.SettledBy != "" {
			add(i+1, time.Time{}, "Settled", s.SettledBy, "")
		}
	}
	return all
}

func (a *actionView) summarise(l lens) {
	tools := map[string]int{}
	a.Reason = a.Rows[0].Reason
	a.Unseen = len(a.Mine)
	for _, t := range a.Tables {
		tools[t.Tool] = t.Total
		if t.Reasons || t.Reason != a.Reason {
			a.Reason = ""
		}
		if t.Destructive {
			a.Destructive += t.Total
		}
		if t.Restricted {
			a.Restricted += t.Total
		}
		note := func(set *actions.RowSet, r *row, applies bool) {
			if applies {
				*set = append(*set, r.N)
			}
		}
		for _, r := range t.all {
			note(&a.Odd, r, r.Odd)
			note(&a.Noted, r, r.Remarkable())
			note(&a.Repeated, r, r.Repeats != nil)
			note(&a.Dependants, r, r.References != nil)
			a.Batched = a.Batched || r.Batch != r.N
		}
		for _, r := range t.look(l, len(a.Tables)) {
			note(&a.Matching, r, r.Mine)
		}
		for _, r := range t.Rows {
			if r.Mine {
				a.Unseen--
			}
		}
	}
	for _, set := range []actions.RowSet{a.Odd, a.Noted, a.Repeated, a.Dependants, a.Matching} {
		slices.Sort(set)
	}
	for _, status := range []actions.RowStatus{actions.Unknown, actions.Failed, actions.Pending, actions.Executing, actions.Approved,
		actions.Succeeded, actions.Skipped, actions.Rejected, actions.Lapsed, actions.Expired, actions.Cancelled} {
		if rows := a.RowsWith(status); rows != nil {
			a.Counts = append(a.Counts, rowCount{status, rows})
		}
	}
	a.Finished = len(a.Rows) - len(a.RowsWith(actions.Approved)) - len(a.RowsWith(actions.Executing))
	a.Headline, a.Decisions = display.Tools(tools), decisionsOf(a.Action)
	a.Risk = a.Mine != nil && a.Warning(a.Mine[:1]) != ""
}

// Basis changes whenever the form that the page holds would be refused.
func (a *actionView) Basis() string {
	if a.Mine == nil {
		return ""
	}
	return a.Digest + a.Mine.String()
}

// Uses lists the first rows that take values from earlier ones.
func (a *actionView) Uses() (uses []string) {
	for _, n := range a.Dependants[:min(len(a.Dependants), maxUses)] {
		described := a.Rows[n-1].Described()
		for _, at := range slices.Sorted(maps.Keys(described)) {
			uses = append(uses, fmt.Sprintf("Row %d: %s ← %s", n, strings.TrimPrefix(at, "/"), actions.Clip(described[at], maxOutcome)))
		}
	}
	return uses
}

func (v *visit) action() error { return v.showAction(nil) }

func (v *visit) showAction(problem error) (err error) {
	p, a := page{Template: "action", Section: "inbox", problem: problem}, &actionView{}
	if p.Watch, err = v.watching(v.r.PathValue("id")); err != nil {
		return err
	}
	review := v.ReviewOutline
	if v.param("q") != "" { // a search needs all the text
		review = v.Review
	}
	if a.Review, err = review(v.ctx, v.r.PathValue("id")); err != nil {
		return err
	}
	from, _ := strconv.Atoi(v.param("from")) // anything else is the top
	a.Tables = tablesOf(a.Review)
	a.summarise(lens{v.param("tool"), strings.ToLower(v.param("q")), v.param("show"), v.param("sort"), v.param("order") == "descending", from})
	if err := v.expand(a); err != nil {
		return err
	}
	if a.Run, err = v.Report(v.ctx, a.RunID); err != nil {
		return err
	}
	outcomes, err := v.Results(v.ctx, a.ID, 1, len(a.Rows), maxOutcome+1)
	if err != nil {
		return err
	}
	lines := map[int]bool{}
	for _, t := range a.Tables {
		for _, r := range t.all {
			r.Outcome, lines[r.Line] = actions.Clip(string(outcomes[r.N]), maxOutcome), true
		}
	}
	if a.Code, err = v.code(a.RunID, lines); err != nil {
		return err
	}
	a.Reads, err = v.Audit(v.ctx, host.Filter{RunID: a.RunID, Event: string(audit.Call), Direct: true, Until: a.CreatedAt.Add(time.Millisecond), Limit: maxReads})
	if p.Title = a.Headline; err != nil {
		return err
	}
	return v.show(p, a)
}

// expand puts the whole of each value that the page shows in place of its abridgement.
func (v *visit) expand(a *actionView) error {
	var shown []*row
	for _, t := range a.Tables {
		if t.Rows != nil {
			shown = append(append(shown, t.all[0]), t.Rows...) // the first row has the values that all share
		}
	}
	shown = slices.DeleteFunc(shown, func(r *row) bool { return r.Abridged == nil })
	numbers := make([]int, len(shown))
	for i, r := range shown {
		numbers[i] = r.N
	}
	numbers = append(numbers, a.Dependants[:min(len(a.Dependants), maxUses)]...)
	if err := v.Expand(v.ctx, a.Review, numbers...); err != nil {
		return err
	}
	for _, r := range shown {
		for i, whole := range newRow(a.Review, r.N).all {
			r.all[i].Leaves = whole.Leaves
		}
	}
	return nil
}

func (v *visit) code(runID string, marked map[int]bool) ([]codeLine, error) {
	code, err := v.Source(v.ctx, runID)
	if code == "" {
		return nil, err
	}
	return highlight(code, marked), nil
}

func (v *visit) download(media, extension string) {
	v.w.Header().Set("Content-Type", media)
	v.w.Header().Set("Content-Disposition", "attachment; filename="+v.r.PathValue("id")+extension) // the id has been found, so it is one of ours
}

func (v *visit) exportArrow() error {
	data, err := v.Export(v.ctx, v.r.PathValue("id"))
	if err == nil {
		v.download("application/vnd.apache.arrow.file", ".arrow")
		_, _ = v.w.Write(data) // the browser has gone
	}
	return err
}

func (v *visit) exportCSV() error {
	action, err := v.Action(v.ctx, v.r.PathValue("id"))
	if err == nil {
		v.download("text/csv; charset=utf-8", ".csv")
		_ = display.CSV(v.w, action) // the browser has gone
	}
	return err
}
