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

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/drawbridge/drawbridge/bridge/source"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/display"
)

const configHeader = `# Every tool needs approval until you say otherwise. Under a server, either
#   trust_annotations: true               lets the tools that it marks read-only run at once, or
#   tools: {NAME: {class: read_only}}     does so for one tool.
# "drawbridge check" shows how each tool is treated.
state: .drawbridge

# Search by meaning. The model is downloaded once from Hugging Face, and runs on this machine.
# Without this key, search is by words alone.
embeddings:
  model: ` + source.RecommendedModel + `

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
	run := func(ctx context.Context, _ []string) error {
		return a.initialize(ctx, from)
	}
	cmd := a.plainCommand("init", "Write a config file", run)
	cmd.Flags().StringVar(&from, "import", "",
		"take the servers from a `FILE` of Claude Desktop, Claude Code, Cursor, VS Code, Gemini CLI or Codex")
	return cmd
}

// initialize writes a new config, with the servers of another program's file if from names one. It never replaces a
// file, and leaves none behind if it fails.
func (a *app) initialize(ctx context.Context, from string) error {
	// Only its owner may read the file, since imported servers may come with keys.
	file, err := os.OpenFile(a.configFile(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return invalidf("%s already exists; move it, or name another file with --config", a.configFile())
	}
	if err != nil {
		return err
	}
	imported, err := a.writeConfig(ctx, file, from)
	if err := errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(a.configFile()))
	}

	next := "Add your servers to it, then run"
	if from != "" {
		next = fmt.Sprintf("It has %s, with every tool gated. Next", display.Count(len(imported.Servers), "server"))
	}
	secrets := slices.Sorted(maps.Keys(imported.Secrets))
	report := map[string]any{
		"config":  a.configFile(),
		"model":   source.RecommendedModel,
		"servers": len(imported.Servers),
		"notes":   nonNil(imported.Notes),
		"secrets": nonNil(secrets),
	}
	return a.print(report, func(w io.Writer) {
		for _, note := range imported.Notes {
			fmt.Fprintln(w, "Note:", display.Line(note))
		}
		if len(secrets) > 0 {
			fmt.Fprintf(w, "Put in the secret store: %s.\n", strings.Join(secrets, ", "))
		}
		fmt.Fprintf(w, "Search will download the model %s (%s) from Hugging Face, once. "+
			"To search by words alone, remove the config's embeddings.\n",
			source.RecommendedModel, humanize.Bytes(source.RecommendedModelSize))
		fmt.Fprintf(w, "Wrote %s. %s: %s check\n", display.Line(a.configFile()), next, a.invocation())
	})
}

func (a *app) writeConfig(ctx context.Context, w io.Writer, from string) (config.Imported, error) {
	if from == "" {
		_, err := io.WriteString(w, configHeader+exampleServers)
		return config.Imported{}, err
	}

	imported, err := config.Import(from)
	if err != nil {
		return imported, err
	}
	if len(imported.Secrets) > 0 {
		if imported, err = a.importWithSecrets(ctx, from); err != nil {
			return imported, err
		}
	}

	if _, err := io.WriteString(w, configHeader); err != nil {
		return imported, err
	}
	enc := yaml.NewEncoder(w)
	enc.SetIndent(2)
	return imported, errors.Join(enc.Encode(config.Config{Servers: imported.Servers}), enc.Close())
}

// importWithSecrets imports a file's servers, and stores their credentials in the new config's state. Another config
// may share that state, so the credentials get names that are not taken there.
func (a *app) importWithSecrets(ctx context.Context, from string) (imported config.Imported, err error) {
	a.config = config.Config{Dir: filepath.Dir(a.configFile())}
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
