package inbox

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/internal/evidence"
	"github.com/drawbridge/drawbridge/host/internal/report"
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
	// Later, if set, leads to the rest of the timeline. IsLaterPage says that the timeline's start is on another page.
	Later       string
	IsLaterPage bool
	// FailedLine is the script's line at which the run failed, or 0.
	FailedLine int
	MayCancel  bool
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
	data.FailedLine = report.FailedLine(data.Error)
	if data.Code, err = v.code(id, map[int]bool{data.FailedLine: true}); err != nil {
		return err
	}
	if err := v.addTimeline(&data); err != nil {
		return err
	}
	if data.Status.Ended() {
		watch = ""
	} else if data.MayCancel, err = v.mayCancel(id); err != nil {
		return err
	}
	p := page{Template: "run", Section: "runs", Title: "Run", Watch: watch}
	if v.param("did") == "cancel" && data.Status == host.Cancelled {
		p.Done = "The run is cancelled."
	}
	return v.show(p, data)
}

func (v *visit) mayCancel(runID string) (bool, error) {
	err := v.host.Runs.CheckCancel(v.ctx, v.actor, runID)
	if errors.Is(err, host.ErrDenied) {
		return false, nil
	}
	return err == nil, err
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
	data.IsLaterPage = after > 0
	return nil
}

// OutputNote says what the page's output leaves out, or why there is none. Output is stored only when a script stops.
func (p runPage) OutputNote() string {
	hasPrinted := p.Stdout != "" || p.Stderr != ""
	hasStoppedOnce := p.Usage != nil
	switch {
	case p.Code == nil:
		return "This run has no script."
	case p.Status == host.Running && hasPrinted:
		return "This is what the script had printed when it last paused. The rest is shown when it ends or pauses."
	case p.Status == host.Running:
		return "The run is under way. What the script prints is shown when it ends or pauses."
	case hasPrinted:
		return ""
	case !hasStoppedOnce:
		return "No output was stored."
	case p.Status.Ended():
		return "The script printed nothing."
	}
	return "The script had printed nothing when it paused."
}

// TimelineNote says what the timeline leaves out, or why it is empty.
func (p runPage) TimelineNote() string {
	hasCalls := len(p.Calls) > 0 || len(p.Actions) > 0
	switch {
	case p.Status == host.Running:
		return "A call is listed once it has finished. This is as of " + clock(time.Now()) + "."
	case len(p.Timeline) > 0:
		return "The bars leave out long waits."
	case p.IsLaterPage:
		return "There is nothing later."
	case p.Status == host.AwaitingApproval:
		return "Nothing has been sent yet. The calls that wait for a decision are in the action above."
	case len(p.Actions) > 0:
		return "The audit log has no call that was sent. The rows that the run asked for are in the action above."
	case hasCalls || p.Usage == nil:
		return "The audit log has no calls of this run."
	}
	return "The script made no calls."
}

// image serves one of a run's charts, counted from 0. The engine has checked that each is a PNG.
func (v *visit) image() error {
	run, err := v.host.Runs.Report(v.ctx, v.actor, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	i, err := strconv.Atoi(v.r.PathValue("index"))
	if err != nil || i < 0 || i >= len(run.Images) {
		return actions.Errorf(host.ErrNotFound, "the run has no such chart")
	}
	v.w.Header().Set("Content-Type", "image/png")
	_, _ = v.w.Write(run.Images[i].PNG) // it fails only if the browser has gone
	return nil
}

func (v *visit) cancel() error {
	cancelled, err := v.host.Runs.Cancel(v.ctx, v.actor, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	return v.redirect("/runs/" + cancelled.RunID + "?did=cancel")
}
