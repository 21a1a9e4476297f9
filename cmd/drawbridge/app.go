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
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
)

const defaultConfig = "drawbridge.yaml"

// An app is what all commands share.
type app struct {
	configPath, as string
	json           bool

	// parsed says that the command line was understood.
	parsed  bool
	config  config.Config
	options host.Options
	host    *host.Host
	flush   func() // if set, to be called once the host has closed
}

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

// plain returns a command that takes as many arguments as its usage line has words after its name.
func (a *app) plain(use, summary string, run func(ctx context.Context, args []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: summary, Args: cobra.ExactArgs(len(strings.Fields(use)) - 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			a.parsed = true
			return run(cmd.Context(), args)
		}}
}

// command returns a command that works on the host.
func (a *app) command(use, summary string, run func(ctx context.Context, s *host.Session, args []string) error) *cobra.Command {
	return a.plain(use, summary, func(ctx context.Context, args []string) (err error) {
		if a.config, err = config.Load(a.path()); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%w; make one with `drawbridge init`, or name one with --config", err)
		} else if err != nil {
			return err
		}
		session, err := a.open(ctx)
		if err != nil {
			return err
		}
		return run(ctx, session, args)
	})
}

func (a *app) path() string {
	return cmp.Or(a.configPath, os.Getenv("DRAWBRIDGE_CONFIG"), defaultConfig)
}

func (a *app) open(ctx context.Context) (_ *host.Session, err error) {
	a.options.Follow, a.options.Logger = true, cmp.Or(a.options.Logger, slog.New(render.Log{Out: os.Stderr}))
	if a.host, err = host.Open(ctx, a.config, a.options); err != nil {
		return nil, err
	}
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

// invocation returns how to call this program again on the same config, ready to paste into a shell.
func (a *app) invocation(sameIdentity bool) string {
	words := []string{"drawbridge"}
	if a.configPath != "" {
		words = append(words, "--config", a.configPath)
	}
	if a.as != "" && sameIdentity {
		words = append(words, "--as", a.as)
	}
	return render.Command(words...)
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// confirm asks a question at the terminal. Anything but yes is no.
func confirm(ctx context.Context, question string) (bool, error) {
	fmt.Fprint(os.Stderr, question, " [y/N] ")
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case line := <-answer:
		return line == "y" || line == "yes", nil
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
}

// openInput opens a file, or stdin for "-".
func openInput(path string) (*os.File, error) {
	if path == "-" {
		return os.Stdin, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, actions.Errorf(host.ErrInvalid, "%w", err)
	}
	return file, nil
}

// readText reads one byte more than limit at most, so that the host can name the limit.
func readText(path string, limit config.Size) ([]byte, error) {
	file, err := openInput(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), int64(limit)+1))
}

// listFlags adds the flags that narrow a list.
func listFlags(cmd *cobra.Command, filter *host.Filter, statuses ...string) *cobra.Command {
	cmd.Flags().IntVar(&filter.Limit, "limit", 0, "list only the newest `N`")
	if statuses != nil {
		cmd.Flags().StringVar(&filter.Status, "status", "", "list only one `STATUS`: "+strings.Join(statuses, ", "))
	}
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case filter.Limit < 0:
			return errors.New("--limit must be above zero")
		case filter.Status != "" && !slices.Contains(statuses, filter.Status):
			return fmt.Errorf("--status must be one of %s", strings.Join(statuses, ", "))
		}
		return nil
	}
	return cmd
}
