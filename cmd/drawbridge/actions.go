package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/rowfile"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/display"
)

func (a *app) actionsCommand() *cobra.Command {
	return group("actions", "Review and decide the writes that wait for approval",
		a.listActionsCommand(),
		a.showCommand(),
		a.walkCommand(),
		a.approveCommand(),
		a.skipCommand(),
		a.rejectCommand(),
		a.editCommand(),
		a.resolveCommand(),
		a.exportCommand(),
		a.submitCommand(),
	)
}

func (a *app) listActionsCommand() *cobra.Command {
	var filter host.Filter
	run := func(ctx context.Context, s *host.Session, _ []string) error {
		all, err := s.Actions(ctx, filter)
		if err != nil {
			return err
		}
		return a.print(all, func(w io.Writer) { render.Actions(w, all) })
	}
	cmd := a.command("list", "List actions, newest first", run)
	cmd.Flags().StringVar(&filter.RunID, "run", "", "list only the actions of the run with this `ID`")
	return listFlags(cmd, &filter, "pending", "decided", "done", "expired", "cancelled")
}

func (a *app) showCommand() *cobra.Command {
	var isFull bool
	run := func(ctx context.Context, s *host.Session, args []string) error {
		review, err := s.Review(ctx, args[0])
		if err != nil {
			return err
		}
		if a.json {
			return a.print(review.Preview(), nil)
		}
		out := bufio.NewWriter(os.Stdout)
		if _, err := showReview(ctx, out, s, review, isFull); err != nil {
			return err
		}
		render.Choices(out, review, a.invocationAs())
		return out.Flush()
	}
	cmd := a.command("show ID", "Show what an action will change, and its rows", run)
	cmd.Flags().BoolVar(&isFull, "full", false, "print every row and every value of a long plan")
	return cmd
}

// showReview returns the rows of which it shows nothing.
func showReview(
	ctx context.Context, w io.Writer, s *host.Session, review *host.Review, isFull bool,
) (unseen actions.RowSet, err error) {
	code, err := s.Source(ctx, review.RunID)
	if err != nil {
		return nil, err
	}
	return render.Action(w, review, code, isFull), nil
}

func (a *app) exportCommand() *cobra.Command {
	var output string
	var asCSV bool
	run := func(ctx context.Context, s *host.Session, args []string) error {
		data, err := exportAction(ctx, s, args[0], asCSV)
		switch {
		case err != nil:
			return err
		case output != "":
			return os.WriteFile(output, data, 0o600)
		case isTerminal(os.Stdout) && !asCSV:
			return invalidf("an Arrow file is not text; redirect it, or give --output FILE")
		}
		_, err = os.Stdout.Write(data)
		return err
	}
	cmd := a.command("export ID", "Write an action's Arrow file, whose SHA-256 is its digest", run)
	cmd.Flags().StringVarP(&output, "output", "o", "", "write to this `FILE` and not stdout")
	cmd.Flags().BoolVar(&asCSV, "csv", false, "write the rows and their states for a spreadsheet instead")
	return cmd
}

// exportAction returns an action's Arrow file, or its rows as CSV.
func exportAction(ctx context.Context, s *host.Session, id string, asCSV bool) ([]byte, error) {
	if !asCSV {
		return s.Export(ctx, id)
	}
	action, err := s.Action(ctx, id)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	if err := display.CSV(&out, action); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

func (a *app) submitCommand() *cobra.Command {
	var key, reason string
	run := func(ctx context.Context, s *host.Session, args []string) error {
		rows, err := a.readRowFile(ctx, args[0])
		if err != nil {
			return err
		}
		var fingerprints []byte
		for i := range rows {
			rows[i].Reason = cmp.Or(rows[i].Reason, reason)
			fingerprints = append(fingerprints, rows[i].Fingerprint()...)
		}
		request := actions.Request{Rows: rows, IdempotencyKey: cmp.Or(key, "rows:"+actions.Digest(fingerprints))}
		return a.finishRun(s.ExecuteAction(ctx, request))
	}
	cmd := a.command("submit FILE|-", "Ask for the writes in an Arrow file or stream", run)
	cmd.Long = cmd.Short + ".\n\n" +
		"It needs the text columns tool_name and arguments_json, and may have reason. Other columns are ignored."
	cmd.Flags().StringVar(&key, "idempotency-key", "",
		"by default the same rows return the first action; give a new `KEY` to ask for them again")
	cmd.Flags().StringVar(&reason, "reason", "", "the reason for rows that have none")
	return cmd
}

// readRowFile has a child process parse the Arrow in a file, or in stdin for "-".
func (a *app) readRowFile(ctx context.Context, path string) ([]actions.Row, error) {
	file, err := openInput(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}

	highest := a.config.HighestLimits()
	limits := rowfile.Limits{Rows: highest.ActionRows, Bytes: int64(highest.Journal)}
	rows, err := rowfile.Read(ctx, []string{self, readRows}, file, limits)
	if err != nil {
		return nil, invalidf("%s: %w", path, err)
	}
	return rows, nil
}

const readRows = "read-rows"

// readRowsCommand is the child process in which submit parses its file.
func readRowsCommand() *cobra.Command {
	return &cobra.Command{
		Use:    readRows,
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := rowfile.Child(args[0], os.Stdin, os.Stdout); err != nil {
				fmt.Fprintln(os.Stderr, err)
				return errors.Join(err, exitFailed)
			}
			return nil
		},
	}
}
