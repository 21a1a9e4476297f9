package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/display"
)

const defaultConfig = "drawbridge.yaml"

// An app is what all commands share.
type app struct {
	// These are the flags that every command takes.
	configPath string
	as         string
	json       bool

	// parsed says that the command line was understood. An error before that is bad usage.
	parsed  bool
	config  config.Config
	options host.Options
	// host is nil until a command opens it. main closes it.
	host *host.Host
	// flushTraces, if set, is called once the host has closed.
	flushTraces func()
}

// A runFunc is the body of a command, and a sessionFunc that of one which acts as an identity.
type (
	runFunc     func(ctx context.Context, args []string) error
	sessionFunc func(ctx context.Context, s *host.Session, args []string) error
)

// group returns a command that only holds others.
func group(name, summary string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: summary, SuggestionsMinimumDistance: 2, Args: cobra.ArbitraryArgs}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return fmt.Errorf("unknown command %q; did you mean %q?", args[0], near[0])
		}
		return fmt.Errorf("unknown command %q", args[0])
	}
	cmd.AddCommand(commands...)
	return cmd
}

// plainCommand returns a command that opens no host. It takes as many arguments as its usage line has words after its
// name.
func (a *app) plainCommand(use, summary string, run runFunc) *cobra.Command {
	return &cobra.Command{
		Use:   use,
		Short: summary,
		Args:  cobra.ExactArgs(len(strings.Fields(use)) - 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			a.parsed = true
			return run(cmd.Context(), args)
		},
	}
}

// command returns a command that loads the config, opens the host, and acts as the identity that --as names.
func (a *app) command(use, summary string, run sessionFunc) *cobra.Command {
	return a.plainCommand(use, summary, func(ctx context.Context, args []string) error {
		cfg, err := config.Load(a.configFile())
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%w; make one with `drawbridge init`, or name one with --config", err)
		}
		if err != nil {
			return err
		}
		a.config = cfg

		session, err := a.open(ctx)
		if err != nil {
			return err
		}
		return run(ctx, session, args)
	})
}

// ownerCommand returns a command that only the owner may run, and no identity of the config.
func (a *app) ownerCommand(use, summary string, run runFunc) *cobra.Command {
	return a.command(use, summary, func(ctx context.Context, _ *host.Session, args []string) error {
		if err := a.requireOwner(); err != nil {
			return err
		}
		return run(ctx, args)
	})
}

func (a *app) requireOwner() error {
	if a.as != "" {
		return invalidf("this command is the owner's, and covers every tenant; leave out --as")
	}
	return nil
}

// invalidf returns an error that ends the process with the status for bad usage.
func invalidf(format string, args ...any) error {
	return actions.Errorf(host.ErrInvalid, format, args...)
}

// configFile returns the path of the config: that of the flag, that of the environment, or the default.
func (a *app) configFile() string {
	return cmp.Or(a.configPath, os.Getenv("DRAWBRIDGE_CONFIG"), defaultConfig)
}

// open opens a host on a.config, and returns a session for the identity that --as names.
func (a *app) open(ctx context.Context) (*host.Session, error) {
	a.options.Follow = true
	if a.options.Logger == nil {
		a.options.Logger = slog.New(render.Log{Out: os.Stderr})
	}
	opened, err := host.Open(ctx, a.config, a.options)
	if err != nil {
		return nil, err
	}
	a.host = opened
	return a.host.As(a.as)
}

// print writes a value as JSON if that was asked for, and otherwise calls text.
func (a *app) print(value any, text func(w io.Writer)) error {
	out := bufio.NewWriter(os.Stdout)
	if !a.json {
		text(out)
	} else if err := render.JSON(out, value); err != nil {
		return err
	}
	return out.Flush()
}

// printDone reports that something was done, such as that a token "is revoked".
func (a *app) printDone(verb, what string) error {
	return a.print(map[string]string{verb: what}, func(w io.Writer) {
		fmt.Fprintf(w, "%s is %s.\n", display.Line(what), verb)
	})
}

// terminalSafe returns a script's text ready to be written to f. It is left as it is unless f is a terminal, which
// would act on its control codes.
func terminalSafe(f *os.File, text string) string {
	if isTerminal(f) {
		return render.Output(text)
	}
	return text
}

// invocation returns how to call this program again on the same config, ready to paste into a shell.
func (a *app) invocation() string {
	if a.configPath == "" {
		return "drawbridge"
	}
	return render.Command("drawbridge", "--config", a.configPath)
}

// invocationAs is like invocation, and also keeps the identity.
func (a *app) invocationAs() string {
	if a.as == "" {
		return a.invocation()
	}
	return a.invocation() + " " + render.Command("--as", a.as)
}

// nonNil returns a list that JSON shows as [] when it is empty, and not as null.
func nonNil(list []string) []string { return append([]string{}, list...) }
