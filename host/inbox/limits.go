package inbox

import (
	"math"
	"strconv"
	"time"

	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
)

// A chart's height is in pixels, and its places from left to right in percent.
const chartBase, chartHeight, chartLabels = 92.0, 64.0, 5

type bar struct {
	X, Width, Middle, Y, Height float64
	Runs                        int
	UpTo                        string
	Labelled, Over              bool
}

type limitView struct {
	host.LimitEvidence
	Bars []bar
	// Line is where the value in force lies, and Trial the one of the what-if. Zero is nowhere.
	Line, Trial float64
	Fault       string
}

// chart uses the square root of each count, so that a few runs show beside thousands.
func (l *limitView) chart() {
	most, width := 1, 94/float64(len(l.Spread))
	for _, b := range l.Spread {
		most = max(most, b.Runs)
	}
	every := (len(l.Spread) + chartLabels - 1) / chartLabels
	for i, b := range l.Spread {
		height, x := math.Ceil(chartHeight*math.Sqrt(float64(b.Runs)/float64(most))), float64(i)*width
		l.Bars = append(l.Bars, bar{X: x + width/10, Width: width * 0.8, Middle: x + width/2, Y: chartBase - height, Height: height, Runs: b.Runs, UpTo: b.UpTo.Text,
			Labelled: (len(l.Spread)-1-i)%every == 0 && (x+width/2 > 5 || every == 1), Over: l.Trial > 0})
		if l.Line == 0 && l.Value.Value > 0 && l.Value.Value <= b.UpTo.Value {
			l.Line = x + width
		}
		if l.Trial == 0 && l.WhatIf != nil && l.WhatIf.Value.Value <= b.UpTo.Value {
			l.Trial = x + width
		}
	}
}

func (v *visit) limits() error {
	days, _ := strconv.Atoi(v.param("days"))
	if days < 1 || days > 3650 {
		days = 30
	}
	query, asked := host.LimitsQuery{Profile: v.param("profile"), Since: time.Now().AddDate(0, 0, -days)}, v.param("limit")
	var fault error
	if v.param("value") != "" {
		query.Try, fault = config.NamedLimits(map[string]string{asked: v.param("value")})
	}
	report, err := v.Limits(v.ctx, query)
	if err != nil {
		return err
	}
	profiles, err := v.Profiles(v.ctx)
	if err != nil {
		return err
	}
	view := struct {
		host.LimitsReport
		Days         int
		Profiles     []string
		Used, Unused []limitView
	}{LimitsReport: report, Days: days, Profiles: profiles}
	for _, evidence := range report.Limits {
		l := limitView{LimitEvidence: evidence}
		if fault != nil && l.Name == asked {
			l.Fault = fault.Error()
		}
		if l.Used == 0 {
			view.Unused = append(view.Unused, l)
		} else {
			l.chart()
			view.Used = append(view.Used, l)
		}
	}
	return v.show(page{Template: "limits", Section: "limits", Title: "Limits"}, view)
}
