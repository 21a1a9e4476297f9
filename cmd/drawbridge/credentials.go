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

	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/display"
)

func (a *app) tokensCommand() *cobra.Command {
	return group("tokens", "Make and revoke the tokens that callers use over HTTP",
		a.createTokenCommand(),
		a.ownerCommand("list", "List tokens", a.listTokens),
		a.ownerCommand("revoke ID", "End a token, with the runs and approvals that rest on it", a.revokeToken),
	)
}

func (a *app) createTokenCommand() *cobra.Command {
	var ttl time.Duration
	var note string
	run := func(ctx context.Context, args []string) error {
		text, token, err := a.host.CreateToken(ctx, args[0], note, ttl)
		if err != nil {
			return err
		}
		created := struct {
			host.Token
			Text string `json:"token"`
		}{token, text}
		return a.print(created, func(w io.Writer) {
			fmt.Fprintf(os.Stderr, "%s is for %s until %s. Its text is shown only now:\n",
				token.ID, display.Line(token.Identity), token.ExpiresAt.Format(time.RFC3339))
			fmt.Fprintln(w, text)
		})
	}
	cmd := a.ownerCommand("create IDENTITY", "Make a bearer token, and print it once", run)
	cmd.Flags().DurationVar(&ttl, "ttl", 90*24*time.Hour, "how long it lasts")
	cmd.Flags().StringVar(&note, "note", "", "what it is for")
	return cmd
}

func (a *app) listTokens(ctx context.Context, _ []string) error {
	tokens, err := a.host.Tokens(ctx)
	if err != nil {
		return err
	}
	return a.print(tokens, func(w io.Writer) { render.Tokens(w, tokens) })
}

func (a *app) revokeToken(ctx context.Context, args []string) error {
	if err := a.host.RevokeToken(ctx, args[0]); err != nil {
		return err
	}
	return a.printDone("revoked", args[0])
}

func (a *app) secretsCommand() *cobra.Command {
	return group("secrets", "Keep the values of ${secret:name}, encrypted",
		a.ownerCommand("set NAME", "Store a secret, which is read from stdin", a.setSecret),
		a.ownerCommand("list", "List the secrets' names", a.listSecrets),
		a.ownerCommand("remove NAME", "Remove a secret", a.removeSecret),
	)
}

func (a *app) setSecret(ctx context.Context, args []string) error {
	value, err := readSecret()
	if err != nil {
		return err
	}
	if err := a.host.SetSecret(ctx, args[0], value); err != nil {
		return err
	}
	return a.printDone("stored", args[0])
}

func (a *app) listSecrets(ctx context.Context, _ []string) error {
	secrets, err := a.host.Secrets(ctx)
	if err != nil {
		return err
	}
	return a.print(secrets, func(w io.Writer) { render.Secrets(w, secrets) })
}

func (a *app) removeSecret(ctx context.Context, args []string) error {
	if err := a.host.RemoveSecret(ctx, args[0]); err != nil {
		return err
	}
	return a.printDone("removed", args[0])
}

// readSecret reads a secret's value from stdin, with no echo at a terminal. The value is never an argument, since a
// shell's history and other users could see that.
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
