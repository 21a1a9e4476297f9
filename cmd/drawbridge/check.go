package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host"
)

func (a *app) checkCommand() *cobra.Command {
	var name, arguments string
	run := func(ctx context.Context, s *host.Session, _ []string) error {
		if name == "" {
			return a.check(ctx, s)
		}
		explanation, err := s.Explain(ctx, actions.Call{Tool: name, Arguments: []byte(arguments)})
		if err != nil {
			return err
		}
		return a.print(explanation, func(w io.Writer) { render.Explanation(w, explanation) })
	}
	cmd := a.command("check", "Connect to each source, and show each tool's class and why", run)
	cmd.Flags().StringVar(&name, "tool", "",
		"explain instead what would become of one call to the tool with this full `NAME`")
	cmd.Flags().StringVar(&arguments, "arguments", "{}", "that call's arguments, as `JSON`")
	return cmd
}

type checkReport struct {
	bridge.Inspection
	// Python is "ready", or why the interpreter is not.
	Python string `json:"python"`
}

// check reports on every source and on the interpreter. Any error or warning makes the command fail.
func (a *app) check(ctx context.Context, s *host.Session) error {
	inspection, err := s.Inspect(ctx)
	if err != nil {
		return err
	}
	var status error
	if hasProblems(inspection) {
		status = exitFailed
	}

	report := checkReport{Inspection: inspection, Python: "ready"}
	if err := a.host.Prepare(ctx); err != nil {
		report.Python = err.Error()
		status = exitFailed
	}

	err = a.print(report, func(w io.Writer) {
		render.Inspection(w, report.Inspection, a.invocationAs())
		fmt.Fprintln(w, "Python:", render.Output(report.Python))
	})
	return errors.Join(err, status)
}

func hasProblems(inspection bridge.Inspection) bool {
	for _, server := range inspection.Servers {
		if server.Error != "" || server.NeedsSignIn || len(server.Warnings) > 0 {
			return true
		}
	}
	return len(inspection.Warnings) > 0
}
