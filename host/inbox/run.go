package inbox

import (
	"fmt"
	"time"

	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host"
)

const timelineRows = 200

// An event is an audit record, with its place on a timeline in percent.
type event struct {
	audit.Record
	Offset, Took string
	X, Width     float64
}

// timeline shortens each idle gap, or a wait for approval would leave no room for the calls.
func timeline(records []audit.Record) []event {
	events := make([]event, len(records))
	longest := time.Millisecond
	for _, r := range records {
		longest = max(longest, took(r))
	}
	var busyUntil time.Time
	var skipped, end time.Duration
	for i, r := range records {
		if i > 0 {
			skipped += max(r.Time.Sub(busyUntil)-longest, 0)
		}
		if until := r.Time.Add(took(r)); until.After(busyUntil) {
			busyUntil = until
		}
		offset := max(r.Time.Sub(records[0].Time), 0)
		at := max(offset-skipped, 0)
		events[i], end = event{r, "+" + offset.Round(time.Millisecond).String(), took(r).Round(100 * time.Microsecond).String(), float64(at), float64(took(r))}, max(end, at+took(r))
	}
	for i := range events {
		scale := 99 / float64(max(end, 1))
		events[i].X, events[i].Width = events[i].X*scale, max(events[i].Width*scale, 1)
	}
	return events
}

func took(r audit.Record) time.Duration {
	return time.Duration(r.DurationMS * float64(time.Millisecond))
}

func (v *visit) run() (err error) {
	id := v.r.PathValue("id")
	p := page{Template: "run", Section: "runs", Title: "Run"}
	var view struct {
		*host.Report
		Summary  host.RunSummary
		Actions  []host.ActionSummary
		Uses     []host.LimitUse
		Timeline []event
		Later    string
		Code     []codeLine
	}
	if p.Watch, err = v.watching(id); err != nil {
		return err
	} else if view.Report, err = v.Report(v.ctx, id); err != nil {
		return err
	}
	runs, err := v.Runs(v.ctx, host.Filter{RunID: id})
	if err != nil || len(runs) == 0 {
		return err
	} else if view.Actions, err = v.Actions(v.ctx, host.Filter{RunID: id, Limit: listRows}); err != nil {
		return err
	} else if view.Uses, err = v.Uses(v.ctx, id); err != nil {
		return err
	} else if view.Code, err = v.code(id, nil); err != nil {
		return err
	}
	var after int64
	_, _ = fmt.Sscan(v.param("from"), &after) // anything else is the start
	records, err := v.Audit(v.ctx, host.Filter{RunID: id, After: &after, Unheld: true, Limit: timelineRows + 1})
	if err != nil {
		return err
	} else if len(records) > timelineRows {
		records, view.Later = records[:timelineRows], fmt.Sprint(records[timelineRows-1].Seq)
	}
	if view.Summary, view.Timeline = runs[0], timeline(records); view.Status.Ended() {
		p.Watch = ""
	}
	return v.show(p, view)
}

func (v *visit) cancel() error {
	report, err := v.Cancel(v.ctx, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	return v.redirect("/runs/" + report.RunID + "?did=cancel")
}
