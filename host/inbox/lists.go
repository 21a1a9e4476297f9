package inbox

import (
	"fmt"
	"slices"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host"
)

const listRows = 50

// A listing is one page of a list, newest first.
type listing[T any] struct {
	Items []T
	// Older, if set, leads to the next page.
	Older string
}

func (v *visit) filter() host.Filter {
	return host.Filter{Status: v.param("status"), Text: v.param("q"), Before: v.param("before"), Limit: listRows + 1}
}

func listed[T any](items []T, id func(T) string) listing[T] {
	if len(items) <= listRows {
		return listing[T]{Items: items}
	}
	return listing[T]{items[:listRows], id(items[listRows-1])}
}

func (v *visit) inbox() (err error) {
	p, filter := page{Template: "inbox", Section: "inbox", Title: "Inbox"}, v.filter()
	if v.param("view") != "history" {
		filter.Status = host.Waiting
	}
	if p.Watch, err = v.watching(""); err != nil {
		return err
	}
	list, err := v.Inbox(v.ctx, filter)
	if err != nil {
		return err
	} else if filter.Status == host.Waiting && len(list) > listRows {
		p.Title = fmt.Sprintf("(%d+) Inbox", listRows)
	} else if filter.Status == host.Waiting && len(list) > 0 {
		p.Title = fmt.Sprintf("(%d) Inbox", len(list))
	}
	return v.show(p, listed(list, func(a host.ActionSummary) string { return a.ID }))
}

func (v *visit) runs() error {
	list, err := v.Runs(v.ctx, v.filter())
	if err != nil {
		return err
	}
	return v.show(page{Template: "runs", Section: "runs", Title: "Runs"}, listed(list, func(r host.RunSummary) string { return r.RunID }))
}

func (v *visit) audit() (err error) {
	filter, p := v.filter(), page{Template: "audit", Section: "audit", Title: "Audit log"}
	filter.Event, filter.Actor, filter.Tool, filter.RunID, filter.ActionID = v.param("event"), v.param("actor"), v.param("tool"), v.param("run"), v.param("action")
	if day := v.param("day"); day != "" {
		if filter.Since, err = time.Parse(time.DateOnly, day); err != nil {
			return actions.Errorf(host.ErrInvalid, "a day is written like 2026-01-31")
		}
		filter.Until = filter.Since.AddDate(0, 0, 1)
	}
	records, err := v.Audit(v.ctx, filter)
	if err != nil {
		return err
	}
	slices.Reverse(records)
	view := struct {
		listing[audit.Record]
		// Only the owner may verify, since the chain holds every tenant's records.
		Owner    bool
		Verified *host.Verification
		Broken   error
	}{listing: listed(records, func(r audit.Record) string { return fmt.Sprint(r.Seq) }), Owner: v.Name() == ""}
	if view.Owner && v.param("verify") != "" {
		verified, err := v.host.VerifyAudit(v.ctx)
		view.Verified, view.Broken = &verified, err
		v.r.Form.Del("verify")
	}
	return v.show(p, view)
}
