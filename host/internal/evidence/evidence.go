// Package evidence works out, from what runs have used, what each limit does and what another value would have done.
//
// It only advises: it changes no limit, and no sample that it is given. Its functions may be called concurrently.
package evidence

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/display"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

const (
	// minRuns is how many runs must have used a limit before a value is suggested.
	minRuns = 20
	// maxListed bounds the runs that are named in one list.
	maxListed = 100
)

// A Report covers the runs of one profile or, if it has none, all runs. Each limit counts those that it applies to.
type Report struct {
	Profile string `json:"profile,omitempty"`
	// Since is the start of the oldest run that was read.
	Since  time.Time `json:"since,omitzero"`
	Runs   int       `json:"runs"`
	Limits []Limit   `json:"limits"`
}

// An Amount is a number of milliseconds, bytes or things. Text is that number as it is written in a config.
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
	r.Count++
	if r.Count <= maxListed {
		r.IDs = append(r.IDs, id)
	}
}

// A Bucket counts the runs that used more than the one before it, and at most UpTo.
type Bucket struct {
	UpTo Amount `json:"up_to"`
	Runs int    `json:"runs"`
}

// A Limit is the evidence on one limit.
type Limit struct {
	Name  string `json:"name"`
	About string `json:"about"`
	// Estimate says that the use is worked out from when runs started and how long they took.
	Estimate bool `json:"estimate,omitempty"`
	// Value is the one in force, and is zero for none.
	Value Amount `json:"value,omitzero"`
	// InheritedBy names the profiles whose runs are counted because they do not set this limit.
	InheritedBy []string `json:"inherited_by,omitempty"`
	// Used counts the runs that used any of it. The figures after it are of those.
	Used   int      `json:"runs_that_used_it"`
	Median Amount   `json:"median,omitzero"`
	P99    Amount   `json:"p99,omitzero"`
	Max    Amount   `json:"max,omitzero"`
	Spread []Bucket `json:"spread,omitempty"`
	// Hit are the runs that reached the limit, at the value that each of them had.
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

// Assess reports on the limits of one profile, or with none on the config's own. It takes the samples of all profiles,
// newest first, since some limits are shared between them. A field of try that is set is a value to ask about.
func Assess(samples []store.Sample, cfg config.Config, profile string, try config.Limits) Report {
	report := Report{Profile: profile}
	for _, sample := range samples {
		if profile == "" || sample.Profile == profile {
			report.Runs++
			report.Since = sample.CreatedAt
		}
	}

	for _, m := range measures {
		used := m.used(samples)
		var needs []need
		heirs := map[string]bool{}
		for i, sample := range samples {
			if !m.applies(cfg, profile, sample) {
				continue
			}
			needs = append(needs, m.need(sample, used[i]))
			if sample.Profile != profile {
				heirs[sample.Profile] = true
			}
		}
		limit := m.assess(needs, m.limit(cfg.LimitsOf(profile)), m.limit(try))
		limit.InheritedBy = slices.Sorted(maps.Keys(heirs))
		report.Limits = append(report.Limits, limit)
	}
	return report
}

// applies reports whether a profile's value of the limit is the one that a run like the sample would get. With no
// profile, that is the config's own value, which every profile inherits unless it sets another.
func (m measure) applies(cfg config.Config, profile string, sample store.Sample) bool {
	if m.isSetByIdentity != nil && m.isSetByIdentity(cfg.Identities[sample.Caller]) {
		return false
	}
	if profile != "" {
		return sample.Profile == profile
	}
	return !m.isSetIn(cfg.Profiles[sample.Profile])
}

func (m measure) isSetIn(profile config.Limits) bool {
	if m.written != nil {
		return m.written(profile) != 0
	}
	return m.limit(profile) != 0
}

// A need is what one run asked of one limit.
type need struct {
	runID string
	// least is the lowest value with which the run would have gone as far as it did, or further.
	least int64
	// hitLimit says that the run reached its limit, and cutShort that it may have needed more than least.
	hitLimit, cutShort bool
}

func (m measure) need(sample store.Sample, used int64) need {
	limit := m.limit(sample.Limits)
	if sample.Hit == m.name {
		return need{runID: sample.RunID, least: max(used, limit+1), hitLimit: true, cutShort: true}
	}
	wentPast := m.effect != stopped && limit > 0 && used > limit
	return need{runID: sample.RunID, least: used, hitLimit: wentPast, cutShort: wentPast && m.cutsCallsShort}
}

func (m measure) assess(needs []need, inForce, try int64) Limit {
	limit := Limit{Name: m.name, About: m.about, Estimate: m.isEstimate}
	if inForce > 0 {
		limit.Value = m.unit.amount(inForce)
	}

	var uses, fullUses []int64
	for _, n := range needs {
		if n.hitLimit {
			limit.Hit.add(n.runID)
		}
		if n.least <= 0 {
			continue
		}
		uses = append(uses, n.least)
		if !n.cutShort {
			fullUses = append(fullUses, n.least)
		}
	}
	slices.Sort(uses)
	slices.Sort(fullUses)

	limit.Used = len(uses)
	if len(uses) > 0 {
		limit.Median = m.unit.amount(percentile(uses, 50))
		limit.P99 = m.unit.amount(percentile(uses, 99))
		limit.Max = m.unit.amount(percentile(uses, 100))
	}
	// An endless loop reaches any limit, so the runs that were cut short do not raise the suggestion.
	if len(fullUses) >= minRuns {
		wanted := max(2*percentile(fullUses, 99), m.floor)
		limit.Suggested = m.unit.amount(m.unit.roundValues[m.unit.roundIndex(wanted)])
	}
	tried := cmp.Or(try, limit.Suggested.Value)
	if tried > 0 {
		limit.WhatIf = m.whatIf(needs, tried)
	}
	if len(uses) > 0 {
		limit.Spread = m.spread(uses, inForce, tried)
	}
	return limit
}

// percentile uses the nearest-rank method.
func percentile(sorted []int64, p int) int64 {
	rank := (len(sorted)*p + 99) / 100
	return sorted[rank-1]
}

// spread has a bucket for each round value that the uses and the marks span. A bucket also ends at each mark that is
// above zero, so that none has runs on both sides of a mark.
func (m measure) spread(sortedUses []int64, marks ...int64) (buckets []Bucket) {
	ends := slices.DeleteFunc(marks, func(mark int64) bool { return mark <= 0 })
	span := append([]int64{sortedUses[0], sortedUses[len(sortedUses)-1]}, ends...)
	lowest, highest := slices.Min(span), slices.Max(span)
	ends = append(ends, m.unit.roundValues[m.unit.roundIndex(lowest):m.unit.roundIndex(highest)+1]...)
	if highest > slices.Max(ends) { // it is beyond every round value
		ends = append(ends, highest)
	}
	slices.Sort(ends)
	ends = slices.Compact(ends)

	for _, upTo := range ends {
		buckets = append(buckets, Bucket{UpTo: m.unit.amount(upTo)})
	}
	for _, use := range sortedUses {
		i, _ := slices.BinarySearch(ends, use)
		buckets[i].Runs++
	}
	return buckets
}

func (m measure) whatIf(needs []need, value int64) *WhatIf {
	w := &WhatIf{Value: m.unit.amount(value)}
	for _, n := range needs {
		switch {
		case n.least > value:
			w.Affected.add(n.runID)
		case n.cutShort:
			w.Unknown++
		}
	}
	w.Sentence = m.sentence(w.Value, w.Affected.Count, len(needs))
	if w.Unknown > 0 {
		unknown := display.Count(w.Unknown, "run")
		w.Sentence += fmt.Sprintf(" It cannot be told for %s that a lower value cut short.", unknown)
	}
	return w
}

func (m measure) sentence(value Amount, affected, runs int) string {
	which := "these " + humanize.Comma(int64(affected))
	switch affected {
	case 0:
		which = "none"
	case 1:
		which = "this 1"
	}
	return fmt.Sprintf("At %s, %s of %s would have %s.", value.Text, which, display.Count(runs, "run"), m.effect)
}

// A Use is what one run has used of one limit.
type Use struct {
	Name        string
	Used, Limit Amount
}

// Uses returns what one run has used of its limits. It leaves out those that the run has not touched, and those that
// it shares with other runs.
func Uses(sample store.Sample) (uses []Use) {
	for _, m := range measures {
		if m.isEstimate {
			continue
		}
		used := m.used([]store.Sample{sample})[0]
		if used > 0 {
			limit := m.limit(sample.Limits)
			uses = append(uses, Use{Name: m.name, Used: m.unit.amount(used), Limit: m.unit.amount(limit)})
		}
	}
	return uses
}
