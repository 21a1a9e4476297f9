package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/sandbox"
)

// An interpreterChange changes which interpreters are installed, or which one is selected.
type interpreterChange func(ctx context.Context, options sandbox.Options, args []string) error

func (a *app) pythonCommand() *cobra.Command {
	python := a.interpreterCommand("python", "Describe the interpreter in use, and list the others", nil)
	python.AddCommand(
		a.interpreterCommand("install BUNDLE", "Check a bundle, copy it into the cache and select it",
			installInterpreter),
		a.interpreterCommand("use NAME", "Select an interpreter for the hosts that start from now on",
			useInterpreter),
	)
	return python
}

// interpreterCommand returns a command that makes a change, if one is given, and then lists the interpreters. It needs
// no config, but takes account of one that is there.
func (a *app) interpreterCommand(use, summary string, change interpreterChange) *cobra.Command {
	return a.plainCommand(use, summary, func(ctx context.Context, args []string) error {
		cfg, err := config.Load(a.configFile())
		noConfig := a.configPath == "" && errors.Is(err, fs.ErrNotExist)
		if err != nil && !noConfig {
			return err
		}
		options := sandbox.Options{
			Python:   cfg.Python,
			Progress: func(step string) { fmt.Fprintln(os.Stderr, "drawbridge:", step) },
		}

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

func installInterpreter(ctx context.Context, options sandbox.Options, args []string) error {
	name, err := sandbox.Install(ctx, options, args[0])
	if err != nil {
		return err
	}
	return sandbox.Select(options, name)
}

func useInterpreter(_ context.Context, options sandbox.Options, args []string) error {
	err := sandbox.Select(options, args[0])
	if errors.Is(err, fs.ErrNotExist) {
		return invalidf("there is no interpreter %.100q; "+
			"`drawbridge python` lists them, and `python install` takes a file", args[0])
	}
	return err
}
