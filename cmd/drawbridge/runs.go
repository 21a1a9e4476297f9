package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host"
)

func (a *app) runCommand() *cobra.Command {
	var script host.Script
	run := func(ctx context.Context, s *host.Session, args []string) error {
		code, err := readText(args[0], a.config.HighestLimits().Script)
		if err != nil {
			return err
		}
		script.Code = string(code)
		report, err := s.Run(ctx, script)
		if err == nil && report.Status == host.Running {
			// The command was interrupted, and no other host should take the run up.
			report, err = s.Cancel(context.WithoutCancel(ctx), report.RunID)
		}
		return a.finishRun(report, err)
	}
	cmd := a.command("run FILE|-", "Run a script until it ends or needs approval", run)
	cmd.Flags().StringVar(&script.Reason, "reason", "", "why the script writes, for the reviewer")
	cmd.Flags().StringVar(&script.Thread, "thread", "", "share variables and files with other scripts of this `NAME`")
	cmd.Flags().StringVar(&script.IdempotencyKey, "idempotency-key", "", "repeating a `KEY` returns the first run")
	return cmd
}

func (a *app) runsCommand() *cobra.Command {
	return group("runs", "List, continue and cancel runs",
		a.listRunsCommand(),
		a.showRunCommand(),
		a.command("resume ID", "Continue a run whose action is decided", a.resumeRun),
		a.command("cancel ID", "End a run; rows not yet sent never will be", a.cancelRun),
	)
}

func (a *app) listRunsCommand() *cobra.Command {
	var filter host.Filter
	run := func(ctx context.Context, s *host.Session, _ []string) error {
		runs, err := s.Runs(ctx, filter)
		if err != nil {
			return err
		}
		return a.print(runs, func(w io.Writer) { render.Runs(w, runs) })
	}
	cmd := a.command("list", "List runs, newest first", run)
	flags := cmd.Flags()
	flags.StringVar(&filter.Text, "search", "", "only those with this `TEXT` in their caller, reason, id, error or tools")
	flags.Var(timeFlag{&filter.Since}, "since", "only those started from this time on")
	flags.Var(timeFlag{&filter.Until}, "until", "only those started before this time")

	var statuses []string
	for _, status := range host.Statuses() {
		statuses = append(statuses, string(status))
	}
	return listFlags(cmd, &filter, statuses...)
}

func (a *app) showRunCommand() *cobra.Command {
	var withCode bool
	run := func(ctx context.Context, s *host.Session, args []string) error {
		if !withCode {
			return a.printReport(s.Report(ctx, args[0]))
		}
		code, err := s.Source(ctx, args[0])
		if err != nil {
			return err
		}
		return a.print(map[string]string{"code": code}, func(w io.Writer) {
			fmt.Fprint(w, terminalSafe(os.Stdout, code))
		})
	}
	cmd := a.command("show ID", "Show a run's status, output and calls", run)
	cmd.Flags().BoolVar(&withCode, "code", false, "show the script instead")
	return cmd
}

func (a *app) resumeRun(ctx context.Context, s *host.Session, args []string) error {
	report, err := s.Resume(ctx, args[0])
	if ctx.Err() != nil {
		// No report is printed, since it would miss the answer to a write that is under way.
		return errors.New("interrupted; the run can be resumed again")
	}
	return a.finishRun(report, err)
}

func (a *app) cancelRun(ctx context.Context, s *host.Session, args []string) error {
	return a.printReport(s.Cancel(ctx, args[0]))
}

// printReport prints a whole report on stdout. The run's status does not affect the exit status.
func (a *app) printReport(report *host.Report, err error) error {
	if err != nil {
		return err
	}
	return a.print(report, func(w io.Writer) {
		render.Streams(w, report)
		render.Report(w, report, a.invocation())
	})
}

// finishRun reports a run as Python would, with its output and result on stdout and the rest on stderr. It returns the
// exit status that fits the run's.
func (a *app) finishRun(report *host.Report, err error) error {
	if refused := host.Refused(err); refused != nil {
		report = refused
	} else if err != nil {
		return err
	}

	err = a.print(report, func(w io.Writer) { fmt.Fprint(w, terminalSafe(os.Stdout, render.Printed(report))) })
	if !a.json {
		fmt.Fprint(os.Stderr, terminalSafe(os.Stderr, report.Stderr))
		render.Report(os.Stderr, report, a.invocation())
	}

	switch {
	case report.Status.Waiting():
		return errors.Join(err, exitWaiting)
	case report.Status != host.Completed:
		return errors.Join(err, exitFailed)
	}
	return err
}
