package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/display"
)

// timeFlag takes a time, a day, or how long ago.
type timeFlag struct{ *time.Time }

func (timeFlag) Type() string   { return "TIME" }
func (timeFlag) String() string { return "" }

func (f timeFlag) Set(text string) (err error) {
	if ago, err := time.ParseDuration(text); err == nil {
		*f.Time = time.Now().Add(-ago)
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if *f.Time, err = time.ParseInLocation(layout, text, time.Local); err == nil {
			return nil
		}
	}
	return errors.New("give a form such as 2030-01-31, 2030-01-31T09:00:00Z, or 24h for that long ago")
}

func auditFlags(cmd *cobra.Command, filter *host.Filter) *cobra.Command {
	flags := cmd.Flags()
	flags.StringVar(&filter.RunID, "run", "", "only the run with this `ID`")
	flags.StringVar(&filter.ActionID, "action", "", "only the action with this `ID`")
	flags.StringVar(&filter.Actor, "actor", "", "only this `IDENTITY`'s")
	flags.StringVar(&filter.Event, "event", "", "only one `EVENT`, such as call, decision or execution")
	flags.StringVar(&filter.Tool, "tool", "", "only the tool with this full `NAME`")
	flags.Var(timeFlag{&filter.Since}, "since", "only from this time on")
	flags.Var(timeFlag{&filter.Until}, "until", "only before this time")
	flags.Func("after", "only after the record with this number `SEQ`; --limit then keeps the oldest", func(text string) error {
		seq, err := strconv.ParseInt(text, 10, 64)
		filter.After = &seq
		return err
	})
	return listFlags(cmd, filter)
}

func (a *app) auditCommand() *cobra.Command {
	var filter host.Filter
	list := a.command("list", "List audit records, oldest first", func(ctx context.Context, s *host.Session, _ []string) error {
		records, err := s.Audit(ctx, filter)
		if err != nil {
			return err
		}
		return a.print(records, func(w io.Writer) { render.Audit(w, records) })
	})
	export := a.command("export", "Write audit records as JSON Lines, with their hashes", func(ctx context.Context, s *host.Session, _ []string) error {
		out := bufio.NewWriter(os.Stdout)
		return cmp.Or(s.Links(ctx, filter, func(link host.Link) error { return render.Link(out, link) }), out.Flush())
	})
	var heads []string
	verify := a.owners("verify", "Check the audit log's chain of hashes, and print its head", func(ctx context.Context, _ []string) error {
		v, err := a.host.VerifyAudit(ctx, heads...)
		if err != nil {
			return err
		}
		return a.print(v, func(w io.Writer) {
			if fmt.Fprintf(w, "The chain is whole: %s.\n", display.Count(int(v.Records), "record")); v.First > 1 {
				fmt.Fprintf(w, "It starts at record %d, and says that retention removed the earlier ones.\n", v.First)
			}
			if v.Head != "" {
				fmt.Fprintf(w, "Keep its head elsewhere. With it, a later check also finds a cut tail:\n  %s audit verify --head %s\n", a.invocation(false), v.Head)
			}
		})
	})
	verify.Flags().StringArrayVar(&heads, "head", nil, "a `HEAD` that an earlier check printed")
	return group("audit", "Read and verify the audit log", auditFlags(list, &filter), auditFlags(export, &filter), verify,
		a.owners("prune", "Remove the records that are older than audit.retain, as a serving host does", func(ctx context.Context, _ []string) error {
			if a.config.Audit.Retain == 0 {
				return actions.Errorf(host.ErrInvalid, "the config keeps records for ever; set audit.retain")
			}
			return a.done(a.host.PruneAudit(ctx), "pruned", "The audit log")
		}))
}
