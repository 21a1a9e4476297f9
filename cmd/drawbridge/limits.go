package main

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
)

// maxReportDays is a century. A larger --days is taken as that.
const maxReportDays = 36500

func (a *app) limitsCommand() *cobra.Command {
	return group("limits", "Tune limits from evidence", a.limitsReportCommand())
}

func (a *app) limitsReportCommand() *cobra.Command {
	var query host.LimitsQuery
	var tries []string
	var days int
	run := func(ctx context.Context, s *host.Session, _ []string) error {
		values := map[string]string{}
		for _, try := range tries {
			name, value, _ := strings.Cut(try, "=")
			values[name] = value
		}
		limits, err := config.NamedLimits(values)
		if err != nil {
			return invalidf("--try takes LIMIT=VALUE, such as cpu=2s: %v", err)
		}
		if days < 1 {
			return invalidf("--days must be above zero")
		}
		query.Try = limits
		query.Since = time.Now().AddDate(0, 0, -min(days, maxReportDays))

		report, err := s.Limits(ctx, query)
		if err != nil {
			return err
		}
		return a.print(report, func(w io.Writer) { render.Limits(w, report, values) })
	}
	cmd := a.command("report", "Show what runs have used of each limit, and what another value would have done", run)
	flags := cmd.Flags()
	flags.StringVar(&query.Profile, "profile", "", "report on the limits of this `PROFILE`, and not the config's own")
	flags.IntVar(&days, "days", 30, "look back `N` days")
	flags.StringSliceVar(&tries, "try", nil, "work out what `LIMIT=VALUE` would have done, such as cpu=2s")
	return cmd
}
