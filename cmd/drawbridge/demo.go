package main

import (
	"context"
	"errors"
	"fmt"
	"io"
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

const (
	sampleServer = "sample-server"

	refundsReason = "Refund the shipping on late orders"
	cleanupReason = "Close the tickets that have had no reply for 30 days, and delete spam"
)

// sampleServerCommand is the demo's child process.
func sampleServerCommand() *cobra.Command {
	return &cobra.Command{
		Use:    sampleServer,
		Hidden: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return sample.Server().Run(cmd.Context(), &mcp.StdioTransport{})
		},
	}
}

func (a *app) demoCommand() *cobra.Command {
	var web bool
	run := func(ctx context.Context, _ []string) (err error) {
		state, err := os.MkdirTemp("", "drawbridge-demo")
		if err != nil {
			return err
		}
		defer os.RemoveAll(state)
		cfg, err := a.demoConfig(state)
		if err != nil {
			return err
		}
		a.config = cfg

		// The host must close before its folder is removed, so it cannot be left to main.
		defer func() {
			if a.host != nil {
				err = errors.Join(err, a.host.Close())
				a.host = nil
			}
		}()
		session, err := a.open(ctx)
		if err != nil {
			return err
		}
		if web {
			return a.webDemo(ctx, session)
		}
		return a.terminalDemo(ctx, session)
	}
	cmd := a.plainCommand("demo", "Walk one script through read, pause, review and finish, on sample data", run)
	cmd.Flags().BoolVar(&web, "web", false, "review two sample plans in the browser")
	return cmd
}

// demoConfig returns a config whose only server is the sample shop. Of a config that --config names, it takes only the
// interpreter, which a machine with no npm needs.
func (a *app) demoConfig(state string) (config.Config, error) {
	self, err := os.Executable()
	if err != nil {
		return config.Config{}, err
	}
	shop := config.Server{Command: self, Args: []string{sampleServer}, Rules: tool.Rules{TrustAnnotations: true}}
	cfg := config.Config{State: state, Servers: map[string]config.Server{"shop": shop}}

	if a.configPath != "" {
		given, err := config.Load(a.configPath)
		if err != nil {
			return config.Config{}, err
		}
		cfg.Python = given.Python
	}
	return cfg, nil
}

// webDemo pauses two scripts, and opens the inbox on their plans.
func (a *app) webDemo(ctx context.Context, s *host.Session) error {
	scripts := []host.Script{
		{Code: sample.Script, Reason: refundsReason},
		{Code: sample.Cleanup, Reason: cleanupReason},
	}
	for _, script := range scripts {
		if report, err := s.Run(ctx, script); err != nil || report.Status != host.AwaitingApproval {
			return a.finishRun(report, err)
		}
	}
	fmt.Fprintln(os.Stderr,
		"Two scripts have paused in front of a sample shop. Whatever you approve changes only its throwaway data.")
	return a.review(ctx, s, "/", true)
}

// terminalDemo takes one script from start to end, and explains each step.
func (a *app) terminalDemo(ctx context.Context, s *host.Session) error {
	out := os.Stdout
	if a.json {
		out = os.Stderr
	}
	if err := a.host.Prepare(ctx); err != nil {
		return err
	}

	fmt.Fprint(out,
		"1. An agent sends this script. It runs in the sandbox, in front of a sample shop's MCP server.\n\n")
	for i, line := range strings.Split(strings.TrimSpace(sample.Script), "\n") {
		fmt.Fprintf(out, "  %2d  %s\n", i+1, line)
	}
	report, err := s.Run(ctx, host.Script{Code: sample.Script, Reason: refundsReason})
	if err != nil || report.Status != host.AwaitingApproval {
		return a.finishRun(report, err)
	}
	fmt.Fprint(out, "\n2. Its reads go straight through. At its first write it pauses, and nothing has been sent.\n\n")
	render.Streams(out, report)

	action, err := s.Review(ctx, report.Action.ID)
	if err != nil {
		return err
	}
	fmt.Fprint(out, "\n3. A reviewer sees every write that the script will make, at once, and what each will change.\n\n")
	render.Action(out, action, "", true)
	fmt.Fprintln(out)
	approved, err := askDemoApproval(ctx, out, action.Action)
	if err != nil {
		return err
	}
	decision := actions.Decision{Approve: approved, Digest: action.Digest, Reason: "declined in the demo"}
	if _, err := s.Decide(ctx, action.ID, decision); err != nil {
		return err
	}

	if report, err = s.Resume(ctx, report.RunID); err != nil {
		return err
	}
	fmt.Fprint(out,
		"\n4. The script goes on from the paused line. An approved row is sent once, and no other is sent.\n\n")
	render.Streams(out, report)
	render.Report(out, report, "drawbridge")
	fmt.Fprint(out, "\nTo put your own servers behind it: drawbridge init --import FILE\n")
	if a.json {
		return render.JSON(os.Stdout, report)
	}
	if approved && report.Status != host.Completed {
		return exitFailed
	}
	return nil
}

func askDemoApproval(ctx context.Context, out io.Writer, action *actions.Action) (bool, error) {
	if !isTerminal(os.Stdin) {
		fmt.Fprintln(out, "There is no terminal to ask at, so the demo approves its own throwaway data.")
		return true, nil
	}
	return confirm(ctx, fmt.Sprintf("Approve these %d rows?", len(action.Rows)))
}
