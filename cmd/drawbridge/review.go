package main

import (
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/httpserver"
	"github.com/drawbridge/drawbridge/host/inbox"
)

func (a *app) reviewCommand() *cobra.Command {
	var printOnly, signOut bool
	run := func(ctx context.Context, s *host.Session, args []string) error {
		if signOut {
			return a.signOutAll(ctx)
		}
		page := "/"
		if len(args) > 0 {
			if _, err := s.Action(ctx, args[0]); err != nil {
				return err
			}
			page = "/actions/" + url.PathEscape(args[0])
		}
		return a.review(ctx, s, page, !printOnly)
	}
	cmd := a.command("review [ACTION]", "Open the inbox in a browser, signed in", run)
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.Flags().BoolVar(&printOnly, "print", false, "only print the one-time link")
	cmd.Flags().BoolVar(&signOut, "sign-out", false, "sign every browser out instead")
	return cmd
}

func (a *app) signOutAll(ctx context.Context) error {
	if err := a.host.SignOutAll(ctx); err != nil {
		return err
	}
	return a.print(map[string]bool{"signed_out": true}, func(w io.Writer) {
		fmt.Fprintln(w, "Every browser is signed out, and every link is void.")
	})
}

// review prints a one-time link to a page. If no other host serves the pages, this one does until ctx ends.
func (a *app) review(ctx context.Context, s *host.Session, page string, open bool) error {
	code, err := s.OneTimeCode(ctx)
	if err != nil {
		return err
	}
	serving := a.host.Address(ctx) == ""
	if serving {
		stop, err := a.servePages(ctx)
		if err != nil {
			return err
		}
		defer stop()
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

// servePages serves the review pages on loopback, until stop is called.
func (a *app) servePages(ctx context.Context) (stop func(), err error) {
	listener, err := a.listenForPages()
	if err != nil {
		return nil, err
	}
	if err := a.announce(ctx, listener, false); err != nil {
		listener.Close()
		return nil, err
	}

	ctx, cancel := context.WithCancel(ctx)
	var serving sync.WaitGroup
	serving.Go(func() {
		options := httpserver.Options{Logger: a.options.Logger, PagesOnly: true, SignInCommand: a.signInCommand()}
		if err := httpserver.New(a.host, options).Serve(ctx, listener); err != nil {
			a.options.Logger.Warn("the review pages have stopped", "error", err)
		}
	})
	return func() {
		cancel()
		serving.Wait()
	}, nil
}

// listenForPages listens where the config says. Otherwise it takes the first free port of a few that are derived from
// the state's location, so that a link outlives a restart.
func (a *app) listenForPages() (net.Listener, error) {
	cfg := a.host.Config()
	if address := cfg.Review.Listen; address != "" && address != config.Off {
		return net.Listen("tcp", address)
	}

	// These ports lie below those that systems give to outgoing connections.
	const lowestPort, ports, tries = 20000, 12000, 16
	first := lowestPort + crc32.ChecksumIEEE([]byte(cfg.State))%ports
	for i := range uint32(tries) {
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", first+i)); err == nil {
			return listener, nil
		}
	}
	return net.Listen("tcp", "127.0.0.1:0")
}

// announce records where this host serves the pages, so that reports and other commands can link to them.
func (a *app) announce(ctx context.Context, listener net.Listener, secure bool) error {
	scheme := "http://"
	if secure {
		scheme = "https://"
	}
	return a.host.SetAddress(ctx, scheme+listener.Addr().String())
}

// signInCommand returns the command that the pages suggest to a visitor who is not signed in. It is empty where the
// pages are public, since it would reveal a path.
func (a *app) signInCommand() string {
	public := a.config.Serve.URL != ""
	if public || a.config.File() == "" {
		return ""
	}
	path, err := filepath.Abs(a.config.File())
	if err != nil {
		return ""
	}
	return render.Command("drawbridge", "review", "--config", path)
}
