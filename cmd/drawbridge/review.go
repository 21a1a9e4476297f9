package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/bridge/policy"
	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/display"
	"github.com/drawbridge/drawbridge/host/inbox"
)

func (a *app) reviewCommand() *cobra.Command {
	var printOnly, signOut bool
	var leaver string
	run := func(ctx context.Context, s *host.Session, args []string) error {
		if signOut {
			return a.signOut(ctx, leaver)
		}
		page, actionID := "/", ""
		if len(args) > 0 {
			actionID = args[0]
			page = "/actions/" + url.PathEscape(actionID)
		}
		if err := a.checkPagesAreServed(ctx); err != nil {
			return err
		}
		s, err := a.chooseReviewer(ctx, s, actionID)
		if err != nil {
			return err
		}
		return a.review(ctx, s, page, !printOnly)
	}
	cmd := a.command("review [ACTION]", "Open the inbox in a browser, signed in", run)
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.Flags().BoolVar(&printOnly, "print", false, "only print the one-time link")
	cmd.Flags().BoolVar(&signOut, "sign-out", false, "instead, sign out every browser, or with --as one identity's")

	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case !signOut:
			return nil
		case len(args) > 0:
			return errors.New("--sign-out takes no argument; to sign out one identity, name it with --as")
		case a.as == "" && cmd.Flags().Changed("as"):
			return errors.New("--as is empty; to sign out every browser, leave it out")
		}
		// The owner does this, and may do it to an identity that has already lost its roles.
		leaver = a.as
		a.as = ""
		return nil
	}
	return cmd
}

// signOut signs out the browsers of an identity, or for "" every browser.
func (a *app) signOut(ctx context.Context, identity string) error {
	if identity == "" {
		return a.signOutAll(ctx)
	}
	wasSignedIn, err := a.host.SignOut(ctx, identity)
	if err != nil {
		return err
	}
	return a.print(map[string]any{"signed_out": wasSignedIn, "identity": identity}, func(w io.Writer) {
		name := display.Line(identity)
		if !wasSignedIn {
			fmt.Fprintf(w, "No browser is signed in as %s, and there is no link for that.\n", name)
			return
		}
		fmt.Fprintf(w, "%s is signed out of every browser, and their links are void.\n", name)
		fmt.Fprintln(w, "They can sign in again with any token or single sign-on that they have.")
	})
}

func (a *app) signOutAll(ctx context.Context) error {
	if err := a.host.SignOutAll(ctx); err != nil {
		return err
	}
	return a.print(map[string]bool{"signed_out": true}, func(w io.Writer) {
		fmt.Fprintln(w, "Every browser is signed out, and every link is void.")
	})
}

// chooseReviewer returns the session that a link to an action, or with no id to the inbox, is to sign in as. That is s,
// unless s is the owner's and could be any of several reviewers.
func (a *app) chooseReviewer(ctx context.Context, s *host.Session, actionID string) (*host.Session, error) {
	names, err := s.ReviewerChoices(ctx, actionID)
	if err != nil || names == nil {
		return s, err
	}
	list := display.Line(strings.Join(names, ", "))
	switch {
	case actionID != "" && len(names) == 1:
		fmt.Fprintf(os.Stderr, "You will be signed in as %s, the only reviewer who can decide this.\n", list)
		return a.host.As(names[0])
	case isTerminal(os.Stdin):
		return a.askWhoReviews(ctx, names)
	case actionID != "":
		return nil, invalidf("several reviewers can decide this; say who you are with --as: %s\nFor example: %s %s",
			list, a.invocation(), render.Command("review", actionID, "--as", names[0]))
	}
	fmt.Fprintf(os.Stderr, "This is for the owner, who sees everything but cannot decide. "+
		"To decide, say who you are with --as: %s\n", list)
	return s, nil
}

// askWhoReviews asks at the terminal until it gets one of some names, or an empty answer for the owner.
func (a *app) askWhoReviews(ctx context.Context, names []string) (*host.Session, error) {
	question := fmt.Sprintf("Who are you? Type one of %s, or nothing to look as the owner and not decide: ",
		display.Line(strings.Join(names, ", ")))
	for {
		answer, _, err := ask(ctx, question)
		if err != nil {
			return nil, err
		}
		if answer == "" || slices.Contains(names, answer) {
			return a.host.As(answer)
		}
	}
}

// review prints a one-time link to a page. If no other host serves the pages, this one does until ctx ends.
func (a *app) review(ctx context.Context, s *host.Session, page string, open bool) error {
	code, err := s.OneTimeCode(ctx)
	if err != nil {
		return err
	}
	serving := a.host.Address(ctx) == ""
	if serving {
		pages := a.newLoopbackPages(ctx)
		defer pages.stop()
		if err := pages.listen(); err != nil {
			return fmt.Errorf("the pages cannot be served: %w; free that address, or change review.listen", err)
		}
	}

	hasQuorum := slices.ContainsFunc(a.config.Policy, func(rule policy.Rule) bool { return rule.Quorum > 1 })
	if hasQuorum {
		fmt.Fprintln(os.Stderr, "In a quorum, all the links that you make count as one person. "+
			"Another reviewer needs a token, or single sign-on.")
	}
	link := inbox.Link(a.host.Address(ctx), code, page)
	fmt.Fprintf(os.Stderr, "This link signs one browser in, within %.0f minutes:\n", host.LinkLife.Minutes())
	if err := a.print(map[string]string{"url": link}, func(w io.Writer) { fmt.Fprintln(w, link) }); err != nil {
		return err
	}
	if open {
		openBrowser(link)
	}
	if !serving {
		return nil
	}

	fmt.Fprintln(os.Stderr, "Serving the pages until you press Ctrl-C.")
	if err := a.host.Serve(ctx); err != nil {
		// The pages stay up, since deciding needs none of the servers' secrets.
		a.options.Logger.Warn("decisions are recorded, but another host must carry them out", "error", err)
		<-ctx.Done()
	}
	return nil
}

// openBrowser opens a link. It waits only briefly, since some launchers do not return until their browser closes.
func openBrowser(link string) {
	browser.Stdout, browser.Stderr = nil, nil
	done := make(chan error, 1)
	go func() { done <- browser.OpenURL(link) }()
	select {
	case err := <-done:
		if err != nil {
			fmt.Fprintln(os.Stderr, "No browser could be started, so open the link yourself.")
		}
	case <-time.After(2 * time.Second):
	}
}
