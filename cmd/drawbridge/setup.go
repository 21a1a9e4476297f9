package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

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
	cmd := a.plain("init", "Write a config file", func(ctx context.Context, _ []string) error {
		return a.initialize(ctx, from)
	})
	cmd.Flags().StringVar(&from, "import", "",
		"take the servers from a `FILE` of Claude Desktop, Claude Code, Cursor, VS Code, Gemini CLI or Codex")
	return cmd
}

func (a *app) initialize(ctx context.Context, from string) error {
	file, err := os.OpenFile(a.path(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600) // an imported list may hold keys
	if errors.Is(err, fs.ErrExist) {
		return actions.Errorf(host.ErrInvalid, "%s already exists; move it, or name another file with --config", a.path())
	} else if err != nil {
		return err
	}
	imported, err := a.writeConfig(ctx, file, from)
	if err := errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(a.path()))
	}
	next := "Add your servers to it, then run"
	if from != "" {
		next = fmt.Sprintf("It has %s, with every tool gated. Next", display.Count(len(imported.Servers), "server"))
	}
	secrets := slices.Sorted(maps.Keys(imported.Secrets))
	report := map[string]any{
		"config": a.path(), "servers": len(imported.Servers),
		"notes": append([]string{}, imported.Notes...), "secrets": append([]string{}, secrets...),
	}
	return a.print(report, func(w io.Writer) {
		for _, note := range imported.Notes {
			fmt.Fprintln(w, "Note:", display.Line(note))
		}
		if len(secrets) > 0 {
			fmt.Fprintf(w, "Put in the secret store: %s.\n", strings.Join(secrets, ", "))
		}
		fmt.Fprintf(w, "Wrote %s. %s: %s check\n", display.Line(a.path()), next, a.invocation(false))
	})
}

func (a *app) writeConfig(ctx context.Context, w io.Writer, from string) (config.Imported, error) {
	if from == "" {
		_, err := io.WriteString(w, configHeader+exampleServers)
		return config.Imported{}, err
	}
	imported, err := config.Import(from)
	if err == nil && len(imported.Secrets) > 0 {
		imported, err = a.importWithSecrets(ctx, from)
	}
	if err != nil {
		return imported, err
	}
	if _, err := io.WriteString(w, configHeader); err != nil {
		return imported, err
	}
	enc := yaml.NewEncoder(w)
	enc.SetIndent(2)
	return imported, errors.Join(enc.Encode(config.Config{Servers: imported.Servers}), enc.Close())
}

// importWithSecrets stores a list's credentials in the new config's state. Another config may share that state, so
// they get names that it does not have.
func (a *app) importWithSecrets(ctx context.Context, from string) (imported config.Imported, err error) {
	a.config = config.Config{Dir: filepath.Dir(a.path())}
	if _, err := a.open(ctx); err != nil {
		return imported, err
	}
	stored, err := a.host.Secrets(ctx)
	if err != nil {
		return imported, err
	}
	var taken []string
	for _, secret := range stored {
		taken = append(taken, secret.Name)
	}
	if imported, err = config.Import(from, taken...); err != nil {
		return imported, err
	}
	for _, name := range slices.Sorted(maps.Keys(imported.Secrets)) {
		if err := a.host.SetSecret(ctx, name, imported.Secrets[name]); err != nil {
			return imported, fmt.Errorf("the secret %s could not be stored, so no config was written: %w", name, err)
		}
	}
	return imported, nil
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
