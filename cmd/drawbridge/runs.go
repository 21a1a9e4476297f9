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
	cmd := a.command("run FILE|-", "Run a script until it ends or needs approval", func(ctx context.Context, s *host.Session, args []string) error {
		code, err := readText(args[0], a.config.HighestLimits().Script)
		if err != nil {
			return err
		}
		script.Code = string(code)
		report, err := s.Run(ctx, script)
		if err == nil && report.Status == host.Running { // interrupted: no other host should take it up
			report, err = s.Cancel(context.WithoutCancel(ctx), report.RunID)
		}
		return a.finish(report, err)
	})
	cmd.Flags().StringVar(&script.Reason, "reason", "", "why the script writes, for the reviewer")
	cmd.Flags().StringVar(&script.Thread, "thread", "", "share variables and files with other scripts of this `NAME`")
	cmd.Flags().StringVar(&script.IdempotencyKey, "idempotency-key", "", "repeating a `KEY` returns the first run")
	return cmd
}

func (a *app) runsCommand() *cobra.Command {
	var filter host.Filter
	list := a.command("list", "List runs, newest first", func(ctx context.Context, s *host.Session, _ []string) error {
		runs, err := s.Runs(ctx, filter)
		if err != nil {
			return err
		}
		return a.print(runs, func(w io.Writer) { render.Runs(w, runs) })
	})
	var withCode bool
	show := a.command("show ID", "Show a run's status, output and calls", func(ctx context.Context, s *host.Session, args []string) error {
		if !withCode {
			return a.describe(s.Report(ctx, args[0]))
		}
		code, err := s.Source(ctx, args[0])
		if err != nil {
			return err
		}
		return a.print(map[string]string{"code": code}, func(w io.Writer) { fmt.Fprint(w, forFile(os.Stdout, code)) })
	})
	show.Flags().BoolVar(&withCode, "code", false, "show the script instead")
	return group("runs", "List, continue and cancel runs",
		listFlags(list, &filter, "running", "awaiting_approval", "awaiting_resolution", "completed", "failed", "cancelled"), show,
		a.command("resume ID", "Continue a run whose action is decided", func(ctx context.Context, s *host.Session, args []string) error {
			report, err := s.Resume(ctx, args[0])
			if ctx.Err() != nil { // a report now would miss the answer to a write that is under way
				return errors.New("interrupted; the run can be resumed again")
			}
			return a.finish(report, err)
		}),
		a.command("cancel ID", "End a run; rows not yet sent never will be", func(ctx context.Context, s *host.Session, args []string) error {
			return a.describe(s.Cancel(ctx, args[0]))
		}))
}

// forFile leaves a script's text as it is, unless a terminal would act on it.
func forFile(f *os.File, text string) string {
	if isTerminal(f) {
		return render.Output(text)
	}
	return text
}

func (a *app) describe(report *host.Report, err error) error {
	if err != nil {
		return err
	}
	return a.print(report, func(w io.Writer) {
		render.Streams(w, report)
		render.Report(w, report, a.invocation(false))
	})
}

// finish reports a run as Python would, with its output and result on stdout and
// the rest on stderr, and returns its exit status.
func (a *app) finish(report *host.Report, err error) error {
	if refused := host.Refused(err); refused != nil {
		report = refused
	} else if err != nil {
		return err
	}
	err = a.print(report, func(w io.Writer) { fmt.Fprint(w, forFile(os.Stdout, render.Printed(report))) })
	if !a.json {
		fmt.Fprint(os.Stderr, forFile(os.Stderr, report.Stderr))
		render.Report(os.Stderr, report, a.invocation(false))
	}
	switch {
	case report.Status.Waiting():
		return errors.Join(err, exitWaiting)
	case report.Status != host.Completed:
		return errors.Join(err, exitFailed)
	}
	return err
}
