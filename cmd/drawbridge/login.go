package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/display"
)

func (a *app) loginCommand() *cobra.Command {
	var printOnly bool
	var port uint16
	run := func(ctx context.Context, s *host.Session, args []string) error {
		connection, err := a.login(ctx, s, args[0], port, !printOnly)
		if err != nil {
			return err
		}
		return a.print(connection, func(w io.Writer) { fmt.Fprintln(w, signedIn(connection)) })
	}
	cmd := a.command("login SERVER", "Sign in to an upstream server, in a browser", run)
	cmd.Flags().BoolVar(&printOnly, "print", false, "print the address to sign in at, and open no browser")
	cmd.Flags().Uint16Var(&port, "port", 0, "the loopback `PORT` that the browser comes back to (default any)")
	return cmd
}

func signedIn(c host.Connection) string {
	whose := "every identity"
	if !c.Shared {
		whose = c.Identity
	}
	return display.Line(fmt.Sprintf("Signed in to %s. Scripts of %s now use %s.", c.Server, whose, c.Account))
}

// A callback is the query that a browser came back with. The text for that browser goes to reply, if it is not nil.
type callback struct {
	answer url.Values
	reply  chan<- string
}

// login sends a person to a server's sign-in, and waits until their browser comes back.
func (a *app) login(ctx context.Context, s *host.Session, server string, port uint16, open bool) (host.Connection, error) {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return host.Connection{}, invalidf("%v; choose another with --port", err)
	}
	defer listener.Close()
	witness := rand.Text()
	page, err := s.BeginLogin(ctx, server, "http://"+listener.Addr().String(), witness)
	if err != nil {
		return host.Connection{}, err
	}

	ctx, cancel := context.WithTimeoutCause(ctx, host.LoginLife, errors.New("nobody signed in in time"))
	defer cancel()
	callbacks := make(chan callback)
	defer serveCallbacks(ctx, listener, callbacks)()
	if isTerminal(os.Stdin) {
		go readPastedCallbacks(ctx, callbacks)
	}
	a.announceLogin(page, open)

	for {
		select {
		case <-ctx.Done():
			return host.Connection{}, context.Cause(ctx)
		case c := <-callbacks:
			connection, err := s.FinishLogin(ctx, server, witness, c.answer)
			c.tell(connection, err)
			if !errors.Is(err, host.ErrNoLogin) { // any program on this machine can send a wrong one
				return connection, err
			}
		}
	}
}

func (a *app) announceLogin(page string, open bool) {
	if open {
		fmt.Fprintln(os.Stderr, "Sign in at:", page)
		openBrowser(page)
	} else {
		fmt.Println(page)
	}
	fmt.Fprintln(os.Stderr, "Waiting for the browser to come back.")
	if isTerminal(os.Stdin) {
		fmt.Fprintln(os.Stderr, "If it runs on another machine, paste here the address that it ends at.")
	}
}

func (c callback) tell(connection host.Connection, err error) {
	switch {
	case c.reply != nil && err == nil:
		c.reply <- signedIn(connection) + " You can close this tab."
	case c.reply != nil:
		c.reply <- "That did not work: " + err.Error()
	case errors.Is(err, host.ErrNoLogin):
		fmt.Fprintln(os.Stderr, "That address is not the answer to this sign-in.")
	}
}

// serveCallbacks passes on each browser that comes back, until stop is called.
func serveCallbacks(ctx context.Context, listener net.Listener, callbacks chan<- callback) (stop func()) {
	handle := func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/callback") {
			http.NotFound(w, r)
			return
		}
		reply := make(chan string, 1)
		select {
		case callbacks <- callback{answer: r.URL.Query(), reply: reply}:
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			fmt.Fprintln(w, <-reply)
		case <-ctx.Done():
		}
	}
	server := &http.Server{Handler: http.HandlerFunc(handle), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // it ends with the listener
	return func() {
		grace, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = server.Shutdown(grace) // a browser may keep a spare connection open
	}
}

// readPastedCallbacks passes on each address that is typed. It may outlive the sign-in, until the process ends.
func readPastedCallbacks(ctx context.Context, callbacks chan<- callback) {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		_, query, _ := strings.Cut(strings.TrimSpace(lines.Text()), "?")
		answer, _ := url.ParseQuery(query) // what cannot be read is no answer
		select {
		case callbacks <- callback{answer: answer}:
		case <-ctx.Done():
			return
		}
	}
}

func (a *app) logoutCommand() *cobra.Command {
	run := func(ctx context.Context, s *host.Session, args []string) error {
		unrevoked, err := s.Logout(ctx, args[0])
		if err != nil {
			return err
		}
		result := map[string]any{"signed_out": args[0], "revoked": unrevoked == ""}
		return a.print(result, func(w io.Writer) {
			if unrevoked == "" {
				fmt.Fprintf(w, "Signed out of %s, and the tokens are revoked.\n", display.Line(args[0]))
				return
			}
			fmt.Fprintf(w, "Signed out of %s. The tokens are deleted here, but were not revoked: %s. "+
				"End them in that account's own settings.\n", display.Line(args[0]), display.Line(unrevoked))
		})
	}
	return a.command("logout SERVER", "Sign out of an upstream server, and revoke the tokens", run)
}
