package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host"
)

var errDeclined = errors.New("nothing was decided")

const digestUsage = "the `DIGEST` that \"actions show\" printed"

// decisionCommand returns what approve, skip and reject have in common. Their flags fill in d.
func (a *app) decisionCommand(use, summary string, d *actions.Decision) *cobra.Command {
	var yes, dryRun bool
	cmd := a.command(use, summary, func(ctx context.Context, s *host.Session, args []string) error {
		before, err := s.Action(ctx, args[0])
		if err != nil {
			return err
		}
		if err := warn(ctx, before, *d, yes || dryRun); err != nil {
			return err
		}
		if dryRun {
			return nil
		}

		after, err := s.Decide(ctx, args[0], *d)
		if err != nil {
			return err
		}
		rows := decidedRows(*d, before, after)
		return a.printChange(ctx, s, after, render.Verb(d.Outcome())+" "+rows.Phrase())
	})
	cmd.Flags().Var(rowsFlag{&d.Rows}, "rows", "only these rows, such as 1-3,7; the others stay pending")
	cmd.Flags().StringVar(&d.Digest, "digest", "", digestUsage)
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask after a warning")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "give any warning, and decide nothing")
	return cmd
}

// decidedRows returns the rows that a decision changed. A skip may take further rows with it, and a reviewer who named
// no rows may have had a say on only some.
func decidedRows(d actions.Decision, before, after *actions.Action) actions.RowSet {
	if d.Skip {
		return slices.DeleteFunc(after.RowsWith(actions.Skipped), before.RowsWith(actions.Skipped).Has)
	}
	if d.Rows != nil {
		return d.Rows
	}
	untouched := func(n int) bool {
		state := after.States[n-1]
		return state.Status == actions.Pending && len(state.Votes) == len(before.States[n-1].Votes)
	}
	return slices.DeleteFunc(before.RowsWith(actions.Pending), untouched)
}

// warn says what else a decision would lead to. At a terminal it then asks whether to go on, unless yes is set.
func warn(ctx context.Context, action *actions.Action, d actions.Decision, yes bool) error {
	var warning string
	switch {
	case d.Approve:
		var lines []string
		for _, one := range (&host.Review{Action: action}).ActionWarnings() {
			lines = append(lines, one.String())
		}
		warning = strings.Join(lines, " ")
	case d.Skip:
		warning = action.SkipWarning(d.Rows)
	case d.Rows == nil:
		warning = action.RejectionWarning(action.RowsWith(actions.Pending))
	default:
		warning = action.RejectionWarning(d.Rows)
	}
	if warning == "" || action.Status() != actions.StatusPending {
		return nil
	}
	fmt.Fprintln(os.Stderr, "warning:", warning)
	if yes || !isTerminal(os.Stdin) {
		return nil
	}
	if ok, err := confirm(ctx, "Go on?"); !ok {
		return errors.Join(err, errDeclined)
	}
	return nil
}

// printChange says what was done to an action, and what a reviewer can do next.
func (a *app) printChange(ctx context.Context, s *host.Session, action *actions.Action, what string) error {
	return a.print(s.Preview(ctx, action), func(w io.Writer) {
		fmt.Fprintf(w, "%s of %s.\n", what, action.ID)
		render.Choices(w, &host.Review{Action: action}, a.invocationAs())
	})
}

func (a *app) approveCommand() *cobra.Command {
	d := actions.Decision{Approve: true}
	cmd := a.decisionCommand("approve ID", "Approve an action's rows", &d)
	cmd.Flags().BoolVar(&d.KeepGoing, "keep-going", false, "let the plan go on if one of these rows fails")
	cmd.Flags().BoolVar(&d.AsShown, "as-shown", false, "send the rows without first making the script's reads again")
	return requireFlags(cmd, "digest")
}

func (a *app) skipCommand() *cobra.Command {
	d := actions.Decision{Skip: true}
	cmd := a.decisionCommand("skip ID", "Leave some of an action's rows out, and let the others run", &d)
	cmd.Flags().StringVar(&d.Reason, "reason", "", "why; the agent sees it")
	return requireFlags(cmd, "rows", "reason")
}

func (a *app) rejectCommand() *cobra.Command {
	var d actions.Decision
	cmd := a.decisionCommand("reject ID", "Reject an action's rows", &d)
	cmd.Flags().StringVar(&d.Reason, "reason", "", "why; the script and the agent see it")
	return requireFlags(cmd, "reason")
}

func (a *app) editCommand() *cobra.Command {
	var edit host.Edit
	var text, file string
	run := func(ctx context.Context, s *host.Session, args []string) error {
		edit.Arguments = []byte(text)
		if file != "" {
			arguments, err := readText(file, a.config.HighestLimits().Result)
			if err != nil {
				return err
			}
			edit.Arguments = arguments
		}

		action, err := s.Edit(ctx, args[0], edit)
		if err != nil {
			return err
		}
		return a.print(s.Preview(ctx, action), func(w io.Writer) {
			if action.Digest == edit.Digest {
				fmt.Fprintf(w, "Those are the arguments that row %d has, so nothing has changed.\n", edit.Row)
			} else {
				fmt.Fprintf(w, "%s is now at revision %d, with a new digest.\n", action.ID, action.Revision)
			}
			render.Row(w, &host.Review{Action: action}, edit.Row)
			render.Choices(w, &host.Review{Action: action}, a.invocationAs())
		})
	}
	cmd := a.command("edit ID", "Give a pending row other arguments", run)
	cmd.Flags().IntVar(&edit.Row, "row", 0, "the row's number `N`")
	cmd.Flags().StringVar(&edit.Digest, "digest", "", digestUsage)
	cmd.Flags().StringVar(&text, "arguments", "",
		"all the new arguments, as a `JSON` object; a null keeps a reference in its place")
	cmd.Flags().StringVar(&file, "file", "", "read that object from a `FILE`, or - for stdin")
	cmd.MarkFlagsOneRequired("arguments", "file")
	cmd.MarkFlagsMutuallyExclusive("arguments", "file")
	return requireFlags(cmd, "row", "digest")
}

func (a *app) resolveCommand() *cobra.Command {
	var settlement actions.Settlement
	var failed bool
	var result string
	run := func(ctx context.Context, s *host.Session, args []string) error {
		if settlement.Succeeded == failed {
			return invalidf("check at the server whether the call took effect, " +
				"then give either --succeeded or --failed")
		}
		if result != "" {
			settlement.Result = []byte(result)
		}
		action, err := s.Settle(ctx, args[0], settlement)
		if err != nil {
			return err
		}
		status := action.States[settlement.Row-1].Status
		return a.printChange(ctx, s, action, fmt.Sprintf("Settled as %s: row %d", status, settlement.Row))
	}
	cmd := a.command("resolve ID", "Say what became of a row whose outcome is unknown", run)
	cmd.Flags().IntVar(&settlement.Row, "row", 0, "the row's number `N`")
	cmd.Flags().BoolVar(&settlement.Succeeded, "succeeded", false,
		"it took effect; the script's call returns --result, or None")
	cmd.Flags().BoolVar(&failed, "failed", false, "it did not; the script's call raises ToolError")
	cmd.Flags().StringVar(&result, "result", "", "what the call returns, as `JSON`")
	cmd.Flags().StringVar(&settlement.Note, "reason", "", "how you know")
	return requireFlags(cmd, "row")
}
