package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/sandbox"
)

// interpreterCommand needs no config, and takes account of one that is there. It ends by listing the interpreters.
func (a *app) interpreterCommand(use, summary string, change func(context.Context, sandbox.Options, []string) error) *cobra.Command {
	return a.plain(use, summary, func(ctx context.Context, args []string) error {
		cfg, err := config.Load(a.path())
		if err != nil && (a.configPath != "" || !errors.Is(err, fs.ErrNotExist)) {
			return err
		}
		options := sandbox.Options{Python: cfg.Python, Progress: func(step string) { fmt.Fprintln(os.Stderr, "drawbridge:", step) }}
		if change != nil {
			if err := change(ctx, options, args); err != nil {
				return err
			}
		}
		all, err := sandbox.Interpreters(options)
		if err != nil {
			return err
		}
		return a.print(all, func(w io.Writer) { render.Interpreters(w, all) })
	})
}

func (a *app) pythonCommand() *cobra.Command {
	python := a.interpreterCommand("python", "Describe the interpreter in use, and list the others", nil)
	python.AddCommand(
		a.interpreterCommand("install BUNDLE", "Check a bundle, copy it into the cache and select it", func(ctx context.Context, options sandbox.Options, args []string) error {
			name, err := sandbox.Install(ctx, options, args[0])
			if err != nil {
				return err
			}
			return sandbox.Select(options, name)
		}),
		a.interpreterCommand("use NAME", "Select an interpreter for the hosts that start from now on", func(_ context.Context, options sandbox.Options, args []string) error {
			err := sandbox.Select(options, args[0])
			if errors.Is(err, fs.ErrNotExist) {
				return actions.Errorf(host.ErrInvalid, "there is no interpreter %.100q; `drawbridge python` lists them, and `python install` takes a file", args[0])
			}
			return err
		}))
	return python
}
