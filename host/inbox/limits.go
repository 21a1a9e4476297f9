package inbox

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/evidence"
)

const (
	defaultDays = 30
	maxDays     = 3650
)

type limitsPage struct {
	evidence.Report
	Days         int
	Profiles     []string
	Used, Unused []limitChart
}

func (v *visit) limits() error {
	days, _ := strconv.Atoi(v.param("days"))
	if days < 1 || days > maxDays {
		days = defaultDays
	}
	query := evidence.Query{Profile: v.param("profile"), Since: time.Now().AddDate(0, 0, -days)}
	triedLimit, triedValue := v.param("limit"), v.param("value")
	var badValue error
	if triedValue != "" {
		query.Try, badValue = config.NamedLimits(map[string]string{triedLimit: triedValue})
	}
	report, err := v.host.Limits.Report(v.ctx, v.actor, query)
	if err != nil {
		return err
	}
	profiles, err := v.host.Limits.Profiles(v.ctx, v.actor)
	if err != nil {
		return err
	}

	data := limitsPage{Report: report, Days: days, Profiles: profiles}
	for _, limit := range report.Limits {
		chart := limitChart{Limit: limit}
		if badValue != nil && limit.Name == triedLimit {
			chart.Fault = badValue.Error()
		}
		if limit.Used == 0 {
			data.Unused = append(data.Unused, chart)
			continue
		}
		chart.draw()
		data.Used = append(data.Used, chart)
	}
	return v.show(page{Template: "limits", Section: "limits", Title: "Limits"}, data)
}

// A chart's heights are in pixels, and its places from left to right in percent.
const (
	chartBase   = 92.0
	chartHeight = 64.0
	chartWidth  = 94.0
	chartLabels = 5
	// labelMargin is how far from the left a label's middle must be for it to fit.
	labelMargin = 5
)

type limitChart struct {
	evidence.Limit
	Bars []bar
	// Line is where the value in force lies, and Trial where the one that is being tried does. Zero is nowhere.
	Line, Trial float64
	// Fault is what is wrong with the value that was to be tried.
	Fault string
}

type bar struct {
	X, Width, Middle, Y, Height float64
	Runs                        int
	UpTo                        string
	Labelled                    bool
	// AtEdge says that its label would not fit if it were centred.
	AtEdge bool
	// Over says that its runs are over the value that is being tried.
	Over bool
}

// draw uses the square root of each count, so that a few runs show beside thousands. The value in force and the one
// that is being tried are each the end of a bucket.
func (c *limitChart) draw() {
	mostRuns := 1
	for _, bucket := range c.Spread {
		mostRuns = max(mostRuns, bucket.Runs)
	}
	width := chartWidth / float64(len(c.Spread))
	labelEvery := (len(c.Spread) + chartLabels - 1) / chartLabels
	labelled := c.keyBucket()

	for i, bucket := range c.Spread {
		left := float64(i) * width
		middle := left + width/2
		height := math.Ceil(chartHeight * math.Sqrt(float64(bucket.Runs)/float64(mostRuns)))
		c.Bars = append(c.Bars, bar{
			X:        left + width/10,
			Width:    width * 0.8,
			Middle:   middle,
			Y:        chartBase - height,
			Height:   height,
			Runs:     bucket.Runs,
			UpTo:     bucket.UpTo.Text,
			Labelled: (i-labelled)%labelEvery == 0,
			AtEdge:   middle <= labelMargin,
			Over:     c.Trial > 0,
		})
		if c.Value.Value == bucket.UpTo.Value {
			c.Line = left + width
		}
		if c.WhatIf != nil && c.WhatIf.Value.Value == bucket.UpTo.Value {
			c.Trial = left + width
		}
	}
}

// keyBucket returns the index of the bucket that must have a label: the one that ends at the value being tried, or
// else at the value in force.
func (c *limitChart) keyBucket() int {
	value := c.Value
	if c.WhatIf != nil {
		value = c.WhatIf.Value
	}
	return slices.IndexFunc(c.Spread, func(bucket evidence.Bucket) bool { return bucket.UpTo == value })
}
