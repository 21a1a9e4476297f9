package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/display"
)

// owners returns a command that no identity of the config can stand in for.
func (a *app) owners(use, summary string, run func(ctx context.Context, args []string) error) *cobra.Command {
	return a.command(use, summary, func(ctx context.Context, _ *host.Session, args []string) error {
		if a.as != "" {
			return actions.Errorf(host.ErrInvalid, "this command is the owner's, and covers every tenant; leave out --as")
		}
		return run(ctx, args)
	})
}

func (a *app) tokensCommand() *cobra.Command {
	var life time.Duration
	var note string
	create := a.owners("create IDENTITY", "Make a bearer token, and print it once", func(ctx context.Context, args []string) error {
		text, token, err := a.host.CreateToken(ctx, args[0], note, life)
		if err != nil {
			return err
		}
		return a.print(struct {
			host.Token
			Text string `json:"token"`
		}{token, text}, func(w io.Writer) {
			fmt.Fprintf(os.Stderr, "%s is for %s until %s. Its text is shown only now:\n", token.ID, display.Line(token.Identity), token.ExpiresAt.Format(time.RFC3339))
			fmt.Fprintln(w, text)
		})
	})
	create.Flags().DurationVar(&life, "ttl", 90*24*time.Hour, "how long it lasts")
	create.Flags().StringVar(&note, "note", "", "what it is for")
	return group("tokens", "Make and revoke the tokens that callers use over HTTP", create,
		a.owners("list", "List tokens", func(ctx context.Context, _ []string) error {
			tokens, err := a.host.Tokens(ctx)
			if err != nil {
				return err
			}
			return a.print(tokens, func(w io.Writer) { render.Tokens(w, tokens) })
		}),
		a.owners("revoke ID", "End a token, with the runs and approvals that rest on it", func(ctx context.Context, args []string) error {
			return a.done(a.host.RevokeToken(ctx, args[0]), "revoked", args[0])
		}))
}

func (a *app) done(err error, verb, what string) error {
	if err != nil {
		return err
	}
	return a.print(map[string]string{verb: what}, func(w io.Writer) { fmt.Fprintf(w, "%s is %s.\n", display.Line(what), verb) })
}

func (a *app) secretsCommand() *cobra.Command {
	return group("secrets", "Keep the values of ${secret:name}, encrypted",
		a.owners("set NAME", "Store a secret, which is read from stdin", func(ctx context.Context, args []string) error {
			value, err := readSecret()
			if err != nil {
				return err
			}
			return a.done(a.host.SetSecret(ctx, args[0], value), "stored", args[0])
		}),
		a.owners("list", "List the secrets' names", func(ctx context.Context, _ []string) error {
			secrets, err := a.host.Secrets(ctx)
			if err != nil {
				return err
			}
			return a.print(secrets, func(w io.Writer) { render.Secrets(w, secrets) })
		}),
		a.owners("remove NAME", "Remove a secret", func(ctx context.Context, args []string) error {
			return a.done(a.host.RemoveSecret(ctx, args[0]), "removed", args[0])
		}))
}

// readSecret takes no argument, which a shell's history and other users could see.
func readSecret() (string, error) {
	if !isTerminal(os.Stdin) {
		value, err := readText("-", 1<<20)
		return strings.TrimRight(string(value), "\r\n"), err
	}
	fmt.Fprint(os.Stderr, "Value: ")
	defer fmt.Fprintln(os.Stderr)
	value, err := term.ReadPassword(int(os.Stdin.Fd()))
	return string(value), err
}
