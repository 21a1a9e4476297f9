package main

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
)

func (a *app) limitsCommand() *cobra.Command {
	var query host.LimitsQuery
	var tries []string
	var days int
	report := a.command("report", "Show what runs have used of each limit, and what another value would have done", func(ctx context.Context, s *host.Session, _ []string) (err error) {
		values := map[string]string{}
		for _, try := range tries {
			name, value, _ := strings.Cut(try, "=")
			values[name] = value
		}
		if query.Try, err = config.NamedLimits(values); err != nil {
			return actions.Errorf(host.ErrInvalid, "--try takes LIMIT=VALUE, such as cpu=2s: %v", err)
		} else if days < 1 {
			return actions.Errorf(host.ErrInvalid, "--days must be above zero")
		}
		query.Since = time.Now().AddDate(0, 0, -min(days, 36500))
		report, err := s.Limits(ctx, query)
		if err != nil {
			return err
		}
		return a.print(report, func(w io.Writer) { render.Limits(w, report, values) })
	})
	report.Flags().StringVar(&query.Profile, "profile", "", "report on the runs of this `PROFILE`, and not those with none")
	report.Flags().IntVar(&days, "days", 30, "look back `N` days")
	report.Flags().StringSliceVar(&tries, "try", nil, "work out what `LIMIT=VALUE` would have done, such as cpu=2s")
	return group("limits", "Tune limits from evidence", report)
}
