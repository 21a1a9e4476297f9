package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/sample"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
)

const sampleServer = "sample-server"

// sampleServerCommand is the demo's child process.
func sampleServerCommand() *cobra.Command {
	return &cobra.Command{Use: sampleServer, Hidden: true, RunE: func(cmd *cobra.Command, _ []string) error {
		return sample.Server().Run(cmd.Context(), &mcp.StdioTransport{})
	}}
}

func (a *app) demoCommand() *cobra.Command {
	var web bool
	cmd := a.plain("demo", "Walk one script through read, pause, review and finish, on sample data", func(ctx context.Context, _ []string) error {
		self, err := os.Executable()
		if err != nil {
			return err
		}
		state, err := os.MkdirTemp("", "drawbridge-demo")
		if err != nil {
			return err
		}
		defer os.RemoveAll(state)
		a.config = config.Config{State: state, Servers: map[string]config.Server{
			"shop": {Command: self, Args: []string{sampleServer}, Rules: tool.Rules{TrustAnnotations: true}},
		}}
		if a.configPath != "" { // for its interpreter, on a machine with no npm
			given, err := config.Load(a.configPath)
			if a.config.Python = given.Python; err != nil {
				return err
			}
		}
		session, err := a.open(ctx)
		if err == nil && web {
			err = a.webDemo(ctx, session)
		} else if err == nil {
			err = a.demo(ctx, session)
		}
		if a.host != nil { // before its folder goes
			err, a.host = errors.Join(err, a.host.Close()), nil
		}
		return err
	})
	cmd.Flags().BoolVar(&web, "web", false, "review two sample plans in the browser")
	return cmd
}

func (a *app) webDemo(ctx context.Context, s *host.Session) error {
	for _, script := range []host.Script{
		{Code: sample.Script, Reason: "Refund the shipping on late orders"},
		{Code: sample.Cleanup, Reason: "Close the tickets that have had no reply for 30 days, and delete spam"},
	} {
		if report, err := s.Run(ctx, script); err != nil || report.Status != host.AwaitingApproval {
			return a.finish(report, err)
		}
	}
	fmt.Fprintln(os.Stderr, "Two scripts have paused in front of a sample shop. Whatever you approve changes only its throwaway data.")
	return a.review(ctx, s, "/", true)
}

func (a *app) demo(ctx context.Context, s *host.Session) error {
	out := os.Stdout
	if a.json {
		out = os.Stderr
	}
	if err := a.host.Prepare(ctx); err != nil {
		return err
	}
	fmt.Fprint(out, "1. An agent sends this script. It runs in the sandbox, in front of a sample shop's MCP server.\n\n")
	for i, line := range strings.Split(strings.TrimSpace(sample.Script), "\n") {
		fmt.Fprintf(out, "  %2d  %s\n", i+1, line)
	}
	report, err := s.Run(ctx, host.Script{Code: sample.Script, Reason: "Refund the shipping on late orders"})
	if err != nil || report.Status != host.AwaitingApproval {
		return a.finish(report, err)
	}
	fmt.Fprint(out, "\n2. Its reads go straight through. At its first write it pauses, and nothing has been sent.\n\n")
	render.Streams(out, report)

	action, err := s.Action(ctx, report.Action.ID)
	if err != nil {
		return err
	}
	fmt.Fprint(out, "\n3. A reviewer sees every write that the script will make, at once.\n\n")
	render.Action(out, action)
	fmt.Fprintln(out)
	decision := actions.Decision{Approve: true, Digest: action.Digest, Reason: "declined in the demo"}
	if !isTerminal(os.Stdin) {
		fmt.Fprintln(out, "There is no terminal to ask at, so the demo approves its own throwaway data.")
	} else if decision.Approve, err = confirm(ctx, fmt.Sprintf("Approve these %d rows?", len(action.Rows))); err != nil {
		return err
	}
	if _, err := s.Decide(ctx, action.ID, decision); err != nil {
		return err
	}

	if report, err = s.Resume(ctx, report.RunID); err != nil {
		return err
	}
	fmt.Fprint(out, "\n4. The script goes on from the paused line. An approved row is sent once, and no other is sent.\n\n")
	render.Streams(out, report)
	render.Report(out, report, "drawbridge")
	fmt.Fprint(out, "\nTo put your own servers behind it: drawbridge init --import FILE\n")
	if a.json {
		return render.JSON(os.Stdout, report)
	}
	if decision.Approve && report.Status != host.Completed {
		return exitFailed
	}
	return nil
}
