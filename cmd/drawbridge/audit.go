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
	"strings"

	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/display"
)

// auditFlags adds the flags that narrow a list of audit records.
func auditFlags(cmd *cobra.Command, filter *host.Filter) *cobra.Command {
	flags := cmd.Flags()
	flags.StringVar(&filter.Text, "search", "", "only those with every word of this `TEXT`, such as 'refund 5047'")
	flags.StringVar(&filter.RunID, "run", "", "only the run with this `ID`")
	flags.StringVar(&filter.ActionID, "action", "", "only the action with this `ID`")
	flags.StringVar(&filter.Actor, "actor", "", "only this `IDENTITY`'s")
	flags.StringVar(&filter.Event, "event", "", "only one `EVENT`, such as call, decision or execution")
	flags.StringVar(&filter.Tool, "tool", "", "only the calls to the tool with this full `NAME`, and their decisions")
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
	return group("audit", "Search and verify the audit log",
		a.listAuditCommand(),
		a.exportAuditCommand(),
		a.verifyAuditCommand(),
		a.ownerCommand("key", "Print the public key of the checkpoints that this host signs", a.printAuditKey),
		a.ownerCommand("accept", "Sign the log as it stands, although verification has failed", a.acceptAudit),
		a.ownerCommand("prune", "Remove the records that are older than audit.retain, as a serving host does",
			a.pruneAudit),
	)
}

func (a *app) listAuditCommand() *cobra.Command {
	var filter host.Filter
	run := func(ctx context.Context, s *host.Session, _ []string) error {
		matches, err := s.SearchAudit(ctx, filter)
		if err != nil {
			return err
		}
		var absent []string
		if len(matches) == 0 {
			if absent, err = s.AbsentWords(ctx, filter.Text); err != nil {
				return err
			}
		}
		return a.print(matches, func(w io.Writer) {
			render.Audit(w, matches)
			if absent != nil {
				fmt.Fprintf(w, "A record must have every word, and none has: %s\n", display.Line(strings.Join(absent, ", ")))
			}
		})
	}
	return auditFlags(a.command("list", "List or search audit records, oldest first", run), &filter)
}

func (a *app) exportAuditCommand() *cobra.Command {
	var filter host.Filter
	run := func(ctx context.Context, s *host.Session, _ []string) error {
		out := bufio.NewWriter(os.Stdout)
		err := s.ExportAudit(ctx, filter, func(line host.AuditLine) error { return render.AuditLine(out, line) })
		if errors.Is(err, host.ErrUnsigned) { // the records are of use all the same
			a.options.Logger.Warn(err.Error())
			err = nil
		}
		return cmp.Or(err, out.Flush())
	}
	return auditFlags(a.command("export", "Write audit records as JSON Lines, hashed and signed", run), &filter)
}

func (a *app) printAuditKey(context.Context, []string) error {
	key, err := a.host.AuditKey()
	if err != nil {
		return err
	}
	return a.print(map[string]string{"key": key}, func(w io.Writer) { fmt.Fprintln(w, key) })
}

func (a *app) acceptAudit(ctx context.Context, _ []string) error {
	if err := a.host.AcceptAudit(ctx); err != nil {
		return err
	}
	return a.printDone("accepted", "The audit log")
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
