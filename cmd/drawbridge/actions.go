package main

import (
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
	var filter host.Filter
	list := a.command("list", "List actions, newest first", func(ctx context.Context, s *host.Session, _ []string) error {
		all, err := s.Actions(ctx, filter)
		if err != nil {
			return err
		}
		return a.print(all, func(w io.Writer) { render.Actions(w, all) })
	})
	list.Flags().StringVar(&filter.RunID, "run", "", "list only the actions of the run with this `ID`")
	show := a.command("show ID", "Show every row of an action", func(ctx context.Context, s *host.Session, args []string) error {
		action, err := s.Action(ctx, args[0])
		if err != nil {
			return err
		}
		return a.print(s.Preview(ctx, action), func(w io.Writer) {
			render.Action(w, action)
			render.Choices(w, action, a.invocation(true))
		})
	})
	return group("actions", "Review and decide the writes that wait for approval",
		listFlags(list, &filter, "pending", "decided", "done", "expired", "cancelled"), show,
		a.approveCommand(), a.skipCommand(), a.rejectCommand(), a.editCommand(), a.resolveCommand(),
		a.exportCommand(), a.submitCommand())
}

func (a *app) exportCommand() *cobra.Command {
	var output string
	var asCSV bool
	cmd := a.command("export ID", "Write an action's Arrow file, whose SHA-256 is its digest", func(ctx context.Context, s *host.Session, args []string) error {
		data, err := export(ctx, s, args[0], asCSV)
		switch {
		case err != nil:
			return err
		case output != "":
			return os.WriteFile(output, data, 0o600)
		case isTerminal(os.Stdout) && !asCSV:
			return actions.Errorf(host.ErrInvalid, "an Arrow file is not text; redirect it, or give --output FILE")
		}
		_, err = os.Stdout.Write(data)
		return err
	})
	cmd.Flags().StringVarP(&output, "output", "o", "", "write to this `FILE` and not stdout")
	cmd.Flags().BoolVar(&asCSV, "csv", false, "write the rows and their states for a spreadsheet instead")
	return cmd
}

func export(ctx context.Context, s *host.Session, id string, asCSV bool) ([]byte, error) {
	if !asCSV {
		return s.Export(ctx, id)
	}
	var out bytes.Buffer
	action, err := s.Action(ctx, id)
	if err == nil {
		err = display.CSV(&out, action)
	}
	return out.Bytes(), err
}

func (a *app) submitCommand() *cobra.Command {
	var key, reason string
	cmd := a.command("submit FILE|-", "Ask for the writes in an Arrow file or stream", func(ctx context.Context, s *host.Session, args []string) error {
		file, err := openInput(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		self, err := os.Executable()
		if err != nil {
			return err
		}
		limits := rowfile.Limits{Rows: a.config.HighestLimits().ActionRows, Bytes: int64(a.config.HighestLimits().Journal)}
		rows, err := rowfile.Read(ctx, []string{self, readRows}, file, limits)
		if err != nil {
			return actions.Errorf(host.ErrInvalid, "%s: %w", args[0], err)
		}
		var content []byte
		for i := range rows {
			rows[i].Reason, content = cmp.Or(rows[i].Reason, reason), append(content, rows[i].Fingerprint()...)
		}
		return a.finish(s.ExecuteAction(ctx, actions.Request{Rows: rows, IdempotencyKey: cmp.Or(key, "rows:"+actions.Digest(content))}))
	})
	cmd.Long = cmd.Short + ".\n\nIt needs the text columns tool_name and arguments_json, and may have reason. Other columns are ignored."
	cmd.Flags().StringVar(&key, "idempotency-key", "", "by default the same rows return the first action; give a new `KEY` to ask for them again")
	cmd.Flags().StringVar(&reason, "reason", "", "the reason for rows that have none")
	return cmd
}

const readRows = "read-rows"

// readRowsCommand is the child process in which submit parses its file.
func readRowsCommand() *cobra.Command {
	return &cobra.Command{Use: readRows, Hidden: true, Args: cobra.ExactArgs(1), RunE: func(_ *cobra.Command, args []string) error {
		if err := rowfile.Child(args[0], os.Stdin, os.Stdout); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return errors.Join(err, exitFailed)
		}
		return nil
	}}
}
