package main

import (
	"context"
	"fmt"
	"hash/crc32"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/httpserver"
)

const (
	// takeOverInterval is how often a host looks whether a port that links lead to has become free.
	takeOverInterval = 500 * time.Millisecond
	probeTimeout     = 5 * time.Second
)

// loopbackPages serves the review pages, and nothing else, on ports of loopback.
type loopbackPages struct {
	app *app
	// addresses are those that any host on this state may take for the pages, the best first.
	addresses []string
	server    *httpserver.Server
	// ctx ends when the pages are stopped, and serving then waits for their goroutines.
	ctx     context.Context
	cancel  context.CancelFunc
	serving sync.WaitGroup
}

// newLoopbackPages returns pages that listen nowhere yet. The caller must stop them.
func (a *app) newLoopbackPages(ctx context.Context) *loopbackPages {
	options := httpserver.Options{Logger: a.options.Logger, PagesOnly: true, SignInCommand: a.signInCommand()}
	p := &loopbackPages{app: a, addresses: pageAddresses(a.config), server: httpserver.New(a.host, options)}
	p.ctx, p.cancel = context.WithCancel(ctx)
	return p
}

func (p *loopbackPages) stop() {
	p.cancel()
	p.serving.Wait()
}

// pageAddresses returns the address that the config gives. Otherwise it returns a few that are derived from the state's
// location, so that a link outlives a restart, and lastly one for any free port.
func pageAddresses(cfg config.Config) (addresses []string) {
	if address := cfg.Review.Listen; address != "" && address != config.Off {
		return []string{address}
	}

	// These ports lie below those that systems give to outgoing connections.
	const lowestPort, ports, tries = 20000, 12000, 16
	first := lowestPort + crc32.ChecksumIEEE([]byte(cfg.State))%ports
	for i := range uint32(tries) {
		addresses = append(addresses, fmt.Sprint("127.0.0.1:", first+i))
	}
	return append(addresses, "127.0.0.1:0")
}

// listen serves the pages at the first of their addresses that is free.
func (p *loopbackPages) listen() (err error) {
	for _, address := range p.addresses {
		var listener net.Listener
		if listener, err = net.Listen("tcp", address); err == nil {
			return p.serve(listener)
		}
	}
	return err
}

func (p *loopbackPages) serve(listener net.Listener) error {
	if err := p.app.announce(p.ctx, listener, false); err != nil {
		listener.Close()
		return err
	}
	p.serving.Go(func() {
		if err := p.server.Serve(p.ctx, listener); err != nil {
			p.app.options.Logger.Warn("the review pages have stopped", "error", err)
		}
	})
	return nil
}

// keepLinksAlive has the pages take over each of their addresses that links have led to, and any in wanted, once
// whoever holds it has gone. It takes no other address, since a `serve --http` needs its own to start again.
func (p *loopbackPages) keepLinksAlive(wanted ...string) {
	wanted = p.withLinkAddress(wanted)
	p.serving.Go(func() {
		ticks := time.Tick(takeOverInterval)
		for {
			select {
			case <-ticks:
				wanted = p.withLinkAddress(slices.DeleteFunc(wanted, p.takeOver))
			case <-p.ctx.Done():
				return
			}
		}
	})
}

// withLinkAddress adds to a list the address that links lead to at present, if that is one of the pages' own.
func (p *loopbackPages) withLinkAddress(list []string) []string {
	address := strings.TrimPrefix(p.app.host.Address(p.ctx), "http://")
	if slices.Contains(p.addresses, address) && !slices.Contains(list, address) {
		return append(list, address)
	}
	return list
}

// takeOver reports whether it could serve the pages at an address. It cannot while any process, even this, does so.
func (p *loopbackPages) takeOver(address string) bool {
	listener, err := net.Listen("tcp", address)
	if err != nil || p.serve(listener) != nil {
		return false
	}
	p.app.options.Logger.Log(p.ctx, host.LevelNotice, "this host has taken over the review pages", "at", address)
	return true
}

// checkPagesAreServed returns an error if links lead to serve.url, and no host is behind that.
func (a *app) checkPagesAreServed(ctx context.Context) error {
	public := a.config.Serve.URL
	if public == "" {
		return nil
	}
	if isAnnounced, err := a.host.IsAnnounced(ctx); err != nil || isAnnounced {
		return err
	}
	if hasPages(ctx, public) { // a program that embeds the host need not announce it
		return nil
	}
	return fmt.Errorf("links lead to serve.url, %s, but no host serves the pages there; "+
		"start one with `%s serve --http ADDR`, or decide in the terminal with `%[2]s actions`", public, a.invocation())
}

// hasPages reports whether the pages answer at an address.
func hasPages(ctx context.Context, address string) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, address+host.PagesPath+"/sign-in", nil)
	if err != nil {
		return false
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return false
	}
	response.Body.Close()
	return response.StatusCode == http.StatusOK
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
