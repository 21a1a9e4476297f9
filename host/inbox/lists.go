package inbox

import (
	"fmt"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

const listRows = 50

// A listing is one page of a list, newest first.
type listing[T any] struct {
	Items []T
	// Older, if set, leads to the next page.
	Older string
}

// filter asks for one more item than a page shows, which tells whether there is a next page.
func (v *visit) filter() host.Filter {
	return host.Filter{Status: v.param("status"), Text: v.param("q"), Before: v.param("before"), Limit: listRows + 1}
}

// datedFilter is [visit.filter] for a list that can be narrowed to a day.
func (v *visit) datedFilter() (host.Filter, error) {
	filter := v.filter()
	if v.param("day") == "" {
		return filter, nil
	}
	day, err := time.Parse(time.DateOnly, v.param("day"))
	if err != nil {
		return filter, actions.Errorf(host.ErrInvalid, "a day is written like 2026-01-31")
	}
	filter.Since = day
	filter.Until = day.AddDate(0, 0, 1)
	return filter, nil
}

func newListing[T any](items []T, idOf func(T) string) listing[T] {
	if len(items) <= listRows {
		return listing[T]{Items: items}
	}
	return listing[T]{Items: items[:listRows], Older: idOf(items[listRows-1])}
}

func (v *visit) inbox() error {
	filter := v.filter()
	if v.param("view") != "history" {
		filter.Status = store.Waiting
	}
	watch, err := v.watchAddress("")
	if err != nil {
		return err
	}
	list, err := v.host.Reviews.Inbox(v.ctx, v.actor, filter)
	if err != nil {
		return err
	}

	title := "Inbox"
	switch {
	case filter.Status != store.Waiting:
	case len(list) > listRows:
		title = fmt.Sprintf("(%d+) Inbox", listRows)
	case len(list) > 0:
		title = fmt.Sprintf("(%d) Inbox", len(list))
	}
	data := newListing(list, func(a host.ActionSummary) string { return a.ID })
	return v.show(page{Template: "inbox", Section: "inbox", Title: title, Watch: watch}, data)
}

func (v *visit) runs() error {
	filter, err := v.datedFilter()
	if err != nil {
		return err
	}
	list, err := v.host.Runs.List(v.ctx, v.actor, filter)
	if err != nil {
		return err
	}
	data := newListing(list, func(r host.RunSummary) string { return r.RunID })
	return v.show(page{Template: "runs", Section: "runs", Title: "Runs"}, data)
}
