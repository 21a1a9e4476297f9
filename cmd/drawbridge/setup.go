package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/display"
)

const configHeader = `# Every tool needs approval until you say otherwise. Under a server, either
#   trust_annotations: true               lets the tools that it marks read-only run at once, or
#   tools: {NAME: {class: read_only}}     does so for one tool.
# "drawbridge check" shows how each tool is treated.
state: .drawbridge
`

const exampleServers = `servers:
  # files:
  #   command: npx
  #   args: [-y, "@modelcontextprotocol/server-filesystem", ./notes]
  #   trust_annotations: true
  # crm:
  #   url: https://crm.example.com/mcp
  #   headers: {Authorization: "Bearer ${CRM_TOKEN}"}
`

func (a *app) initCommand() *cobra.Command {
	var from string
	cmd := a.plain("init", "Write a config file", func(context.Context, []string) error { return a.initialize(from) })
	cmd.Flags().StringVar(&from, "import", "", "take the servers from a Claude Desktop, Cursor or VS Code `FILE`")
	return cmd
}

func (a *app) initialize(from string) error {
	text, next := bytes.NewBufferString(configHeader), "Add your servers to it, then run"
	servers, notes := map[string]config.Server{}, []string{}
	if from == "" {
		text.WriteString(exampleServers)
	} else {
		var err error
		if servers, notes, err = config.Import(from); err != nil {
			return err
		}
		enc := yaml.NewEncoder(text)
		enc.SetIndent(2)
		if err := errors.Join(enc.Encode(config.Config{Servers: servers}), enc.Close()); err != nil {
			return err
		}
		next = fmt.Sprintf("It has %s, with every tool gated. Next", display.Count(len(servers), "server"))
	}
	file, err := os.OpenFile(a.path(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600) // an imported list may hold keys
	if errors.Is(err, fs.ErrExist) {
		return actions.Errorf(host.ErrInvalid, "%s already exists; move it, or name another file with --config", a.path())
	} else if err != nil {
		return err
	}
	_, err = text.WriteTo(file)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return a.print(map[string]any{"config": a.path(), "servers": len(servers), "notes": append([]string{}, notes...)}, func(w io.Writer) {
		for _, note := range notes {
			fmt.Fprintln(w, "Note:", display.Line(note))
		}
		fmt.Fprintf(w, "Wrote %s. %s: %s check\n", display.Line(a.path()), next, a.invocation(false))
	})
}

func (a *app) checkCommand() *cobra.Command {
	var name, arguments string
	cmd := a.command("check", "Connect to each source, and show each tool's class and why", func(ctx context.Context, s *host.Session, _ []string) error {
		if name != "" {
			explanation, err := s.Explain(ctx, actions.Call{Tool: name, Arguments: []byte(arguments)})
			if err != nil {
				return err
			}
			return a.print(explanation, func(w io.Writer) { render.Explanation(w, explanation) })
		}
		var report struct {
			bridge.Inspection
			// Python is "ready", or why it is not.
			Python string `json:"python"`
		}
		var status, err error
		if report.Inspection, err = s.Inspect(ctx); err != nil {
			return err
		}
		if len(report.Warnings) > 0 {
			status = exitFailed
		}
		for _, server := range report.Servers {
			if server.Error != "" || len(server.Warnings) > 0 {
				status = exitFailed
			}
		}
		report.Python = "ready"
		if err := a.host.Prepare(ctx); err != nil {
			report.Python, status = err.Error(), exitFailed
		}
		return errors.Join(a.print(report, func(w io.Writer) {
			render.Inspection(w, report.Inspection, a.invocation(true))
			fmt.Fprintln(w, "Python:", render.Output(report.Python))
		}), status)
	})
	cmd.Flags().StringVar(&name, "tool", "", "explain instead what would become of one call to the tool with this full `NAME`")
	cmd.Flags().StringVar(&arguments, "arguments", "{}", "that call's arguments, as `JSON`")
	return cmd
}
