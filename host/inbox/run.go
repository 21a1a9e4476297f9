package inbox

import (
	"fmt"
	"strconv"
	"time"

	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/internal/evidence"
)

const timelineRows = 200

// A runPage is all that the page of a run shows.
type runPage struct {
	*host.Report
	Summary  host.RunSummary
	Actions  []host.ActionSummary
	Uses     []evidence.Use
	Code     []codeLine
	Timeline []event
	// Later, if set, leads to the rest of the timeline.
	Later string
}

func (v *visit) run() error {
	id := v.r.PathValue("id")
	watch, err := v.watchAddress(id)
	if err != nil {
		return err
	}
	var data runPage
	if data.Report, err = v.host.Runs.Report(v.ctx, v.actor, id); err != nil {
		return err
	}
	runs, err := v.host.Runs.List(v.ctx, v.actor, host.Filter{RunID: id})
	if err != nil || len(runs) == 0 {
		return err
	}
	data.Summary = runs[0]
	if data.Actions, err = v.host.Reviews.List(v.ctx, v.actor, host.Filter{RunID: id, Limit: listRows}); err != nil {
		return err
	}
	if data.Uses, err = v.host.Limits.OfRun(v.ctx, v.actor, id); err != nil {
		return err
	}
	if data.Code, err = v.code(id, nil); err != nil {
		return err
	}
	if err := v.addTimeline(&data); err != nil {
		return err
	}
	if data.Status.Ended() {
		watch = ""
	}
	p := page{Template: "run", Section: "runs", Title: "Run", Watch: watch}
	if v.param("did") == "cancel" && data.Status == host.Cancelled {
		p.Done = "The run is cancelled."
	}
	return v.show(p, data)
}

func (v *visit) addTimeline(data *runPage) error {
	after, _ := strconv.ParseInt(v.param("from"), 10, 64) // anything else is the start
	filter := host.Filter{RunID: data.RunID, After: &after, Unheld: true, Limit: timelineRows + 1}
	records, err := v.host.Audit.List(v.ctx, v.actor, filter)
	if err != nil {
		return err
	}
	if len(records) > timelineRows {
		records = records[:timelineRows]
		data.Later = fmt.Sprint(records[timelineRows-1].Seq)
	}
	data.Timeline = timeline(records)
	return nil
}

// An event is an audit record on a timeline.
type event struct {
	audit.Record
	Offset, Took string
	// X and Width are in percent.
	X, Width float64
}

// timeline shortens each idle gap to the time of the longest call, or a wait for approval would leave no room for the
// calls.
func timeline(records []audit.Record) []event {
	longest := time.Millisecond
	for _, r := range records {
		longest = max(longest, took(r))
	}

	events := make([]event, len(records))
	var busyUntil time.Time
	var leftOut, length time.Duration
	for i, r := range records {
		if i > 0 {
			leftOut += max(r.Time.Sub(busyUntil)-longest, 0)
		}
		if end := r.Time.Add(took(r)); end.After(busyUntil) {
			busyUntil = end
		}
		offset := max(r.Time.Sub(records[0].Time), 0)
		start := max(offset-leftOut, 0)
		length = max(length, start+took(r))
		events[i] = event{
			Record: r,
			Offset: "+" + offset.Round(time.Millisecond).String(),
			Took:   took(r).Round(100 * time.Microsecond).String(),
			X:      float64(start),
			Width:  float64(took(r)),
		}
	}

	scale := 99 / float64(max(length, 1)) // which leaves room for a last bar of the least width
	for i := range events {
		events[i].X *= scale
		events[i].Width = max(events[i].Width*scale, 1)
	}
	return events
}

func took(r audit.Record) time.Duration {
	return time.Duration(r.DurationMS * float64(time.Millisecond))
}

func (v *visit) cancel() error {
	report, err := v.host.Runs.Cancel(v.ctx, v.actor, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	return v.redirect("/runs/" + report.RunID + "?did=cancel")
}
