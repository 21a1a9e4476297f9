package host_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/sandbox"
	"github.com/drawbridge/drawbridge/testdata/mock"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

func TestMain(m *testing.M) {
	mock.OfficeMain()
	mock.Main()
	os.Exit(m.Run())
}

var python = sync.OnceValues(func() (*sandbox.Sandbox, error) { return sandbox.Open(context.Background(), sandbox.Options{}) })

// prelude is one line, so a test's own code starts at line 2.
const prelude = `import functools; echo, reply, get, slow, fill, send, create = ` +
	`(functools.partial(call_tool, "mcp:m:" + t) for t in "echo reply get slow fill send create".split())` + "\n"

// A fixture is a host in front of the mock server, which it knows as "m".
type fixture struct {
	testing.TB
	*host.Session
	host    *host.Host
	server  *mock.Server
	url     string
	dir     string
	state   string
	options host.Options
	// isTampered says that the test has changed the database behind the host's back.
	isTampered bool
}

// start takes more YAML. Lines indented by four spaces at its start belong to the server.
// The alias *lo allows loopback addresses.
func start(t testing.TB, yaml string) *fixture {
	t.Helper()
	f := prepare(t)
	f.open(yaml)
	return f
}

// prepare returns a fixture that has no host yet.
func prepare(t testing.TB) *fixture {
	t.Helper()
	f := &fixture{TB: t, server: mock.New(), dir: t.TempDir(), state: programs.State(t)}
	f.url = f.server.Listen(t)
	return f
}

func (f *fixture) Name() string { return f.TB.Name() }

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) write(name, text string) (path string) {
	f.Helper()
	path = filepath.Join(f.dir, name)
	f.check(os.MkdirAll(filepath.Dir(path), 0o700))
	f.check(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (f *fixture) configure(yaml string) (path string) {
	return f.write("drawbridge.yaml", fmt.Sprintf("servers:\n  m:\n    url: %s\n    trust_annotations: true\n    allow_addresses: &lo [loopback]\n%s\nstate: %q\n", f.url, yaml, f.state))
}

// serve runs Serve on the present host until the test ends.
func (f *fixture) serve() {
	var serving sync.WaitGroup
	h := f.host
	serving.Go(func() { _ = h.Serve(f.Context()) })
	f.Cleanup(serving.Wait)
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
	}
}

// open starts another host on the same state, and leaves the last one as it is.
func (f *fixture) open(yaml string) {
	f.Helper()
	cfg, err := config.Load(f.configure(yaml))
	f.check(err)
	if f.options.Sandbox == nil {
		f.options.Sandbox, err = python()
		f.check(err)
	}
	h, err := host.Open(f.Context(), cfg, f.options)
	f.check(err)
	f.Cleanup(func() {
		if f.host == h && !f.isTampered { // whatever a test has done, its receipts must agree with its log
			if _, err := h.VerifyAudit(context.Background(), host.Proofs{}); errors.Is(err, host.ErrBroken) {
				f.Error(err)
			}
		}
		f.check(h.Close())
	})
	f.host = h
	f.Session = f.as("")
}

func (f *fixture) restart(yaml string) {
	f.Helper()
	f.check(f.host.Close())
	f.open(yaml)
}

func (f *fixture) as(name string) *host.Session {
	f.Helper()
	s, err := f.host.As(name)
	f.check(err)
	return s
}

func (f *fixture) run(code string, want host.Status) *host.Report {
	f.Helper()
	report, err := f.Run(f.Context(), host.Script{Code: prelude + code})
	return f.expect(report, err, want)
}

func (f *fixture) expect(report *host.Report, err error, want host.Status) *host.Report {
	f.Helper()
	f.check(err)
	if report.Status != want {
		f.Fatalf("the run is %s, want %s\nerror: %+v\naction: %+v\nstdout: %s", report.Status, want, report.Error, report.Action, report.Stdout)
	}
	return report
}

func (f *fixture) decide(report *host.Report, d actions.Decision) {
	f.Helper()
	d.Digest = report.Action.Digest
	_, err := f.Decide(f.Context(), report.Action.ID, d)
	f.check(err)
}

func (f *fixture) resume(report *host.Report, want host.Status) *host.Report {
	f.Helper()
	report, err := f.Resume(f.Context(), report.RunID)
	return f.expect(report, err, want)
}

func (f *fixture) approve(report *host.Report, want host.Status) *host.Report {
	f.Helper()
	f.decide(report, actions.Decision{Approve: true})
	return f.resume(report, want)
}

func (f *fixture) action(report *host.Report) *actions.Action {
	f.Helper()
	action, err := f.Action(f.Context(), report.Action.ID)
	f.check(err)
	return action
}

func (f *fixture) wantWrites(want ...string) {
	f.Helper()
	if diff := cmp.Diff(append([]string{}, want...), f.server.Writes()); diff != "" {
		f.Fatalf("the server's ledger (-want +got):\n%s", diff)
	}
}

func (f *fixture) wantRows(report *host.Report, want string) {
	f.Helper()
	var got []string
	for _, state := range f.action(report).States {
		got = append(got, string(state.Status))
	}
	equal(f, strings.Join(got, " "), want)
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func contains(t testing.TB, text any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if got := fmt.Sprintf("%+v", text); !strings.Contains(got, part) {
			t.Fatalf("%q is not in: %.2000s", part, got)
		}
	}
}
