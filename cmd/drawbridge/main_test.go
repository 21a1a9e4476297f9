package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/mock"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

// TestMain puts this binary on the PATH as drawbridge, as mock and as conformance-client.
func TestMain(m *testing.M) {
	if os.Getenv("DRAWBRIDGE_CACHE") == "" { // scripts get no HOME
		cache, _ := os.UserCacheDir()
		os.Setenv("DRAWBRIDGE_CACHE", filepath.Join(cache, "drawbridge"))
	}
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	testscript.Main(m, map[string]func(){
		"drawbridge": main, "mock": mock.Main, "conformance-client": conformanceClient,
	})
}

// TestScripts runs each transcript in testdata/cli. Besides testscript's commands they have:
//
//	status N ARGS...     run drawbridge, and expect that exit status
//	capture NAME REGEXP  set a variable to the first match in the last stdout
func TestScripts(t *testing.T) {
	newSite(t, "").run(0, "check") // fetch the interpreter while npm's settings are in reach
	testscript.Run(t, testscript.Params{
		Dir: "../../testdata/cli",
		Setup: func(env *testscript.Env) error {
			for _, name := range []string{"DRAWBRIDGE_CACHE", "GORACE"} {
				env.Setenv(name, os.Getenv(name))
			}
			path := filepath.Join(env.WorkDir, "drawbridge.yaml")
			if yaml, err := os.ReadFile(path); err == nil {
				return os.WriteFile(path, []byte(withState(string(yaml), programs.State(t))), 0o600)
			}
			return nil
		},
		Condition: func(name string) (bool, error) {
			if name != "arrow" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			found := false
			t.Run("pyarrow and polars", func(t *testing.T) { found = programs.Python(t, "pyarrow, polars") != "" })
			return found, nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": func(ts *testscript.TestScript, _ bool, args []string) {
				if got := statusOf(ts.Exec("drawbridge", args[1:]...)); strconv.Itoa(got) != args[0] {
					ts.Fatalf("exit status %d, want %s", got, args[0])
				}
			},
			"capture": func(ts *testscript.TestScript, _ bool, args []string) {
				match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
				if match == nil {
					ts.Fatalf("no match for %s", args[1])
				}
				ts.Setenv(args[0], match[len(match)-1])
			},
		},
	})
}

func statusOf(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	} else if err != nil {
		return -1
	}
	return 0
}

// A site is a folder with a config, in which a test runs the real binary.
type site struct {
	testing.TB
	dir, state string
}

func newSite(t testing.TB, yaml string) *site {
	s := &site{t, t.TempDir(), programs.State(t)}
	s.write("drawbridge.yaml", yaml)
	return s
}

func (s *site) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func withState(yaml, state string) string {
	if strings.Contains("\n"+yaml, "\nstate:") {
		return yaml
	}
	return fmt.Sprintf("%s\nstate: %q\n", yaml, state)
}

func (s *site) write(name, text string) {
	s.Helper()
	if name == "drawbridge.yaml" {
		text = withState(text, s.state)
	}
	s.check(os.MkdirAll(filepath.Dir(filepath.Join(s.dir, name)), 0o700))
	s.check(os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

func (s *site) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(s.dir, name))
	return string(data)
}

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.Command("drawbridge", args...)
	cmd.Dir = s.dir
	return cmd
}

// run returns stdout. A status of -1 accepts any.
func (s *site) run(status int, args ...string) []byte {
	s.Helper()
	var stderr bytes.Buffer
	cmd := s.command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if status >= 0 && statusOf(err) != status {
		s.Fatalf("drawbridge %s: %v, want status %d\n%.2000s\n%s", strings.Join(args, " "), err, status, out, &stderr)
	}
	return out
}

func decoded[T any](s *site, status int, args ...string) (value T) {
	s.Helper()
	s.check(json.Unmarshal(s.run(status, append(args, "--json")...), &value))
	return value
}

func (s *site) script(status int, code string) host.Report {
	s.Helper()
	s.write("script.py", code)
	return decoded[host.Report](s, status, "run", "script.py")
}

func (s *site) approve(action *actions.Preview) {
	s.Helper()
	s.run(0, "actions", "approve", action.ID, "--digest", action.Digest)
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in: %.3000s", part, text)
		}
	}
}

func TestNoNpmSaysWhatToDo(t *testing.T) {
	cmd := newSite(t, "").command("demo")
	cmd.Env = []string{"PATH=" + t.TempDir(), "DRAWBRIDGE_CACHE=" + t.TempDir(), "TMP=" + t.TempDir()}
	out, err := cmd.CombinedOutput()
	if statusOf(err) != 1 {
		t.Errorf("%v, want status 1", err)
	}
	contains(t, string(out), "npm", "python:")
}
