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
	cmd := a.command("review [ACTION]", "Open the inbox in a browser, signed in", func(ctx context.Context, s *host.Session, args []string) error {
		if signOut {
			if err := a.host.SignOutAll(ctx); err != nil {
				return err
			}
			return a.print(map[string]bool{"signed_out": true}, func(w io.Writer) { fmt.Fprintln(w, "Every browser is signed out, and every link is void.") })
		}
		page := "/"
		if len(args) > 0 {
			if _, err := s.Action(ctx, args[0]); err != nil {
				return err
			}
			page = "/actions/" + url.PathEscape(args[0])
		}
		return a.review(ctx, s, page, !printOnly)
	})
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.Flags().BoolVar(&printOnly, "print", false, "only print the one-time link")
	cmd.Flags().BoolVar(&signOut, "sign-out", false, "sign every browser out instead")
	return cmd
}

// review gives a one-time link to a page. If no host serves the pages, it does so until ctx ends.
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
	if err := a.host.Serve(ctx); err != nil { // deciding needs none of the servers' secrets
		a.options.Logger.Warn("decisions are recorded, but another host must carry them out", "error", err)
		<-ctx.Done()
	}
	return nil
}

// openBrowser does not wait for a launcher that stays as long as its browser.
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

// servePages serves them on loopback, until stop is called.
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

// listenForPages takes the first free port of a few that follow from the state, so that a link outlives a restart.
func (a *app) listenForPages() (listener net.Listener, err error) {
	cfg := a.host.Config()
	if address := cfg.Review.Listen; address != "" && address != config.Off {
		return net.Listen("tcp", address)
	}
	const first, ports, tries = 20000, 12000, 16 // below those that systems give to outgoing connections
	for i := range uint32(tries) {
		if listener, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", first+crc32.ChecksumIEEE([]byte(cfg.State))%ports+i)); err == nil {
			return listener, nil
		}
	}
	return net.Listen("tcp", "127.0.0.1:0")
}

func (a *app) announce(ctx context.Context, listener net.Listener, secure bool) error {
	scheme := "http://"
	if secure {
		scheme = "https://"
	}
	return a.host.SetAddress(ctx, scheme+listener.Addr().String())
}

// signInCommand is empty where the pages are public, since it names a path.
func (a *app) signInCommand() string {
	path, err := filepath.Abs(a.config.File())
	if err != nil || a.config.File() == "" || a.config.Serve.URL != "" {
		return ""
	}
	return render.Command("drawbridge", "review", "--config", path)
}
