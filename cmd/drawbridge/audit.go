package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/display"
)

// auditFlags adds the flags that narrow a list of audit records.
func auditFlags(cmd *cobra.Command, filter *host.Filter) *cobra.Command {
	flags := cmd.Flags()
	flags.StringVar(&filter.RunID, "run", "", "only the run with this `ID`")
	flags.StringVar(&filter.ActionID, "action", "", "only the action with this `ID`")
	flags.StringVar(&filter.Actor, "actor", "", "only this `IDENTITY`'s")
	flags.StringVar(&filter.Event, "event", "", "only one `EVENT`, such as call, decision or execution")
	flags.StringVar(&filter.Tool, "tool", "", "only the tool with this full `NAME`")
	flags.Var(timeFlag{&filter.Since}, "since", "only from this time on")
	flags.Var(timeFlag{&filter.Until}, "until", "only before this time")
	const afterUsage = "only after the record with this number `SEQ`; --limit then keeps the oldest"
	flags.Func("after", afterUsage, func(text string) error {
		seq, err := strconv.ParseInt(text, 10, 64)
		filter.After = &seq
		return err
	})
	return listFlags(cmd, filter)
}

func (a *app) auditCommand() *cobra.Command {
	return group("audit", "Read and verify the audit log",
		a.listAuditCommand(),
		a.exportAuditCommand(),
		a.verifyAuditCommand(),
		a.ownerCommand("prune", "Remove the records that are older than audit.retain, as a serving host does",
			a.pruneAudit),
	)
}

func (a *app) listAuditCommand() *cobra.Command {
	var filter host.Filter
	run := func(ctx context.Context, s *host.Session, _ []string) error {
		records, err := s.Audit(ctx, filter)
		if err != nil {
			return err
		}
		return a.print(records, func(w io.Writer) { render.Audit(w, records) })
	}
	return auditFlags(a.command("list", "List audit records, oldest first", run), &filter)
}

func (a *app) exportAuditCommand() *cobra.Command {
	var filter host.Filter
	run := func(ctx context.Context, s *host.Session, _ []string) error {
		out := bufio.NewWriter(os.Stdout)
		err := s.Links(ctx, filter, func(link host.Link) error { return render.Link(out, link) })
		return cmp.Or(err, out.Flush())
	}
	return auditFlags(a.command("export", "Write audit records as JSON Lines, with their hashes", run), &filter)
}

func (a *app) verifyAuditCommand() *cobra.Command {
	var heads []string
	run := func(ctx context.Context, _ []string) error {
		chain, err := a.host.VerifyAudit(ctx, heads...)
		if err != nil {
			return err
		}
		return a.print(chain, func(w io.Writer) {
			fmt.Fprintf(w, "The chain is whole: %s.\n", display.Count(int(chain.Records), "record"))
			if chain.First > 1 {
				fmt.Fprintf(w, "It starts at record %d, and says that retention removed the earlier ones.\n",
					chain.First)
			}
			if chain.Head != "" {
				fmt.Fprintln(w, "Keep its head elsewhere. With it, a later check also finds a cut tail:")
				fmt.Fprintf(w, "  %s audit verify --head %s\n", a.invocation(), chain.Head)
			}
		})
	}
	cmd := a.ownerCommand("verify", "Check the audit log's chain of hashes, and print its head", run)
	cmd.Flags().StringArrayVar(&heads, "head", nil, "a `HEAD` that an earlier check printed")
	return cmd
}

func (a *app) pruneAudit(ctx context.Context, _ []string) error {
	if a.config.Audit.Retain == 0 {
		return invalidf("the config keeps records for ever; set audit.retain")
	}
	if err := a.host.PruneAudit(ctx); err != nil {
		return err
	}
	return a.printDone("pruned", "The audit log")
}
