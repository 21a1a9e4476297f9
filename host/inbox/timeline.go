package inbox

import (
	"time"

	"github.com/drawbridge/drawbridge/bridge/audit"
)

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
