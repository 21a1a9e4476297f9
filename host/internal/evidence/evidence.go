// Package evidence works out, from what runs have used, what each limit does and what another value would have done.
package evidence

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/display"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

const (
	// MinRuns is how many runs must have used a limit before a value is suggested.
	MinRuns = 20
	// maxListed bounds the runs that are named in one list.
	maxListed = 100
)

// A Report covers the runs of one profile.
type Report struct {
	Profile string `json:"profile,omitempty"`
	// Since is the start of the oldest run that was read.
	Since  time.Time `json:"since,omitzero"`
	Runs   int       `json:"runs"`
	Limits []Limit   `json:"limits"`
}

// An Amount is a number of milliseconds, bytes or things, and the same as a config has it.
type Amount struct {
	Value int64  `json:"value"`
	Text  string `json:"text"`
}

// Runs are some runs, the newest of which are named.
type Runs struct {
	Count int      `json:"count"`
	IDs   []string `json:"run_ids,omitempty"`
}

func (r *Runs) add(id string) {
	if r.Count++; r.Count <= maxListed {
		r.IDs = append(r.IDs, id)
	}
}

// A Bucket counts the runs that used more than the one before it, and at most UpTo.
type Bucket struct {
	UpTo Amount `json:"up_to"`
	Runs int    `json:"runs"`
}

// A Limit is the evidence on one.
type Limit struct {
	Name  string `json:"name"`
	About string `json:"about"`
	// Estimate says that the use is worked out from when runs started and how long they took.
	Estimate bool `json:"estimate,omitempty"`
	// Value is the one in force, and is zero for none.
	Value Amount `json:"value,omitzero"`
	// Used counts the runs that used any of it. The figures after it are of those.
	Used   int      `json:"runs_that_used_it"`
	Median Amount   `json:"median,omitzero"`
	P99    Amount   `json:"p99,omitzero"`
	Max    Amount   `json:"max,omitzero"`
	Spread []Bucket `json:"spread,omitempty"`
	// Hit are the runs that reached their own value of it.
	Hit       Runs   `json:"hit"`
	Suggested Amount `json:"suggested,omitzero"`
	// WhatIf is for the value that was asked about, or else the suggested one.
	WhatIf *WhatIf `json:"what_if,omitempty"`
}

// A WhatIf is what a value would have done to the same runs.
type WhatIf struct {
	Value    Amount `json:"value"`
	Affected Runs   `json:"affected"`
	// Unknown counts the runs that a lower value cut short, so that their need is not known.
	Unknown  int    `json:"unknown,omitempty"`
	Sentence string `json:"sentence"`
}

// Assess takes the samples of all profiles, newest first. A field of try that is set is a value to ask about.
func Assess(samples []store.Sample, profile string, inForce, try config.Limits) Report {
	report := Report{Profile: profile}
	var own []int
	for i, s := range samples {
		if s.Profile == profile {
			own, report.Since = append(own, i), s.CreatedAt
		}
	}
	report.Runs = len(own)
	for _, m := range measures {
		used, needs := m.used(samples), make([]need, len(own))
		for j, i := range own {
			needs[j] = m.need(samples[i], used[i])
		}
		report.Limits = append(report.Limits, m.assess(needs, m.limit(inForce), m.limit(try)))
	}
	return report
}

// A need is the least value with which a run would have gone as it did, or further.
type need struct {
	runID string
	least int64
	// hit says that it reached its limit, and cut that it may have needed more than least.
	hit, cut bool
}

func (m measure) need(s store.Sample, used int64) need {
	limit := m.limit(s.Limits)
	if s.Hit == m.name {
		return need{s.RunID, max(used, limit+1), true, true}
	}
	hit := m.effect != stop && limit > 0 && used > limit
	return need{s.RunID, used, hit, hit && (m.name == "result" || m.name == "call_timeout")}
}

func (m measure) assess(needs []need, inForce, try int64) Limit {
	l := Limit{Name: m.name, About: m.about, Estimate: m.estimate}
	if inForce > 0 {
		l.Value = m.unit.amount(inForce)
	}
	var all, whole []int64
	for _, n := range needs {
		if n.hit {
			l.Hit.add(n.runID)
		}
		if n.least > 0 {
			all = append(all, n.least)
		}
		if n.least > 0 && !n.cut {
			whole = append(whole, n.least)
		}
	}
	if l.Used = len(all); l.Used > 0 {
		l.Median, l.P99, l.Max = m.unit.amount(percentile(all, 50)), m.unit.amount(percentile(all, 99)), m.unit.amount(percentile(all, 100))
		l.Spread = m.spread(all, inForce, try)
	}
	// An endless loop reaches any limit, so the runs that were cut short do not raise the suggestion.
	if len(whole) >= MinRuns {
		l.Suggested = m.unit.amount(m.unit.round[m.unit.step(max(2*percentile(whole, 99), m.floor))])
	}
	if value := cmp.Or(try, l.Suggested.Value); value > 0 {
		l.WhatIf = m.whatIf(needs, value)
	}
	return l
}

// percentile sorts values, and takes the nearest rank.
func percentile(values []int64, p int) int64 {
	slices.Sort(values)
	return values[(len(values)*p+99)/100-1]
}

// spread has a bucket for each round value from the least use up to the highest use or mark.
func (m measure) spread(sorted []int64, marks ...int64) (buckets []Bucket) {
	first, last := m.unit.step(sorted[0]), m.unit.step(slices.Max(append(marks, sorted[len(sorted)-1])))
	for _, upTo := range m.unit.round[first : last+1] {
		buckets = append(buckets, Bucket{UpTo: m.unit.amount(upTo)})
	}
	for _, n := range sorted {
		buckets[m.unit.step(n)-first].Runs++
	}
	return buckets
}

func (m measure) whatIf(needs []need, value int64) *WhatIf {
	w := &WhatIf{Value: m.unit.amount(value)}
	for _, n := range needs {
		if n.least > value {
			w.Affected.add(n.runID)
		} else if n.cut {
			w.Unknown++
		}
	}
	if w.Sentence = m.sentence(w.Value, w.Affected.Count, len(needs)); w.Unknown > 0 {
		w.Sentence += fmt.Sprintf(" It cannot be told for %s that a lower value cut short.", display.Count(w.Unknown, "run"))
	}
	return w
}
