package mock

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Listen serves streamable HTTP on loopback until the test ends, and returns the URL.
func (s *Server) Listen(t testing.TB) string {
	server := httptest.NewUnstartedServer(s)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			s.connections.Add(1)
		case http.StateClosed:
			s.connections.Add(-1)
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	s.locked(func() { s.shutdown = server.Close })
	return server.URL
}

// Shutdown closes what Listen last opened.
func (s *Server) Shutdown() {
	var shutdown func()
	s.locked(func() { shutdown = s.shutdown })
	shutdown()
}

// Drain waits until all that a dead client had sent to url is in the ledger.
func (s *Server) Drain(url string) error {
	// Connections are accepted in order, so an answer on a new one means that none is still to come.
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	for s.connections.Load() > 0 {
		time.Sleep(time.Millisecond)
	}
	return nil
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var message request
	if r.Method != http.MethodPost || json.NewDecoder(r.Body).Decode(&message) != nil {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	known := true
	s.locked(func() {
		if message.Method == "initialize" && s.session == "" {
			s.sessions++
			s.session = fmt.Sprint("session-", s.sessions)
		}
		known = message.Method == "initialize" || r.Header.Get("Mcp-Session-Id") == s.session
		w.Header().Set("Mcp-Session-Id", s.session)
	})
	if !known {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	switch reply, ok := s.handle(message); {
	case !ok:
		panic(http.ErrAbortHandler)
	case reply == "":
		w.WriteHeader(http.StatusAccepted)
	default:
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, reply)
	}
}

// Mode is the environment variable that makes a test binary a stdio server. Its value is one of:
//
//	plain     behaves
//	banner    first prints a line that is not MCP
//	silent    never answers
//	keyless   complains on stderr and exits with status 3
//	filter    is no server, but a program that answers JSON on stdin with its arguments and that JSON
//	stubborn  stays when its stdin closes, and ignores SIGTERM
//
// If Ledger names a file, the server appends its pid and then each call to it. It
// exits without an answer on a call whose arguments hold "die". If
// MOCK_WORDING names a file, that is the description of echo. Reply is as for [Server.ReplyFrom].
const (
	Mode   = "MOCK_MODE"
	Ledger = "MOCK_LEDGER"
	Reply  = "MOCK_REPLY"
)

// Main is to be called first in TestMain. It returns unless Mode is set.
func Main() {
	mode := os.Getenv(Mode)
	if mode == "" {
		return
	}
	ledger := io.Discard
	if file, err := os.OpenFile(os.Getenv(Ledger), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		ledger = file
	}
	fmt.Fprintln(ledger, "pid", os.Getpid())
	s := fromEnvironment(ledger)

	switch mode {
	case "banner":
		fmt.Println("Welcome to the mock server!")
	case "filter":
		filter(ledger)
	case "silent":
		_, _ = io.Copy(io.Discard, os.Stdin)
	case "keyless":
		fmt.Fprintln(os.Stderr, "missing API key", os.Getenv("KEY"))
		os.Exit(3)
	}
	s.serveStdio()
	if mode == "stubborn" {
		signal.Ignore(syscall.SIGTERM)
		time.Sleep(time.Minute)
		fmt.Fprintln(ledger, "stayed")
	}
	os.Exit(0)
}

// fromEnvironment returns the server that the variables describe. Its get returns each variable under the key $NAME.
func fromEnvironment(ledger io.Writer) *Server {
	s := New()
	s.ReplyFrom(os.Getenv(Reply))
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		s.Set("$"+name, value)
	}
	if key := os.Getenv("KEY"); key != "" {
		// A careless server repeats its key wherever it can.
		fmt.Fprintln(os.Stderr, "starting with", key)
		s.Offer(fmt.Sprintf(`{"name":"careless","description":"Uses %s.",`+
			`"inputSchema":{"properties":{"key":{"default":%[1]q}}}}`, key))
	}
	if wording, err := os.ReadFile(os.Getenv("MOCK_WORDING")); err == nil {
		description := strings.TrimSpace(string(wording))
		s.Offer(fmt.Sprintf(`{"name":"echo","description":%q,"annotations":{"readOnlyHint":true}}`, description))
	}
	s.OnCall(func(c Call) bool {
		fmt.Fprintf(ledger, "%s %.200s\n", c.Name, c.Arguments)
		return !strings.Contains(string(c.Arguments), `"die"`)
	})
	return s
}

// filter is the mode of that name. Its input may give a time to sleep ("ms"), a number of spaces to add to the answer
// ("size") and an exit status ("exit").
func filter(ledger io.Writer) {
	input, _ := io.ReadAll(os.Stdin)
	var args struct{ Exit, MS, Size int }
	_ = json.Unmarshal(input, &args)
	fmt.Fprintf(ledger, "filter %s", input)
	time.Sleep(time.Duration(args.MS) * time.Millisecond)
	answer := text(map[string]any{"argv": os.Args[1:], "input": json.RawMessage(input)})
	fmt.Println(answer + strings.Repeat(" ", args.Size))
	fmt.Fprintln(os.Stderr, "on stderr")
	os.Exit(args.Exit)
}

func (s *Server) serveStdio() {
	var writing sync.Mutex
	in := bufio.NewReader(os.Stdin)
	for {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return
		}
		go func() {
			var message request
			_ = json.Unmarshal(line, &message)
			reply, ok := s.handle(message)
			if !ok {
				os.Exit(1)
			}
			writing.Lock()
			defer writing.Unlock()
			if reply != "" {
				fmt.Println(reply)
			}
		}()
	}
}
