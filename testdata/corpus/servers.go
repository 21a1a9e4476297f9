package corpus

import (
	"bytes"
	_ "embed" // for the seeds and native.py
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/drawbridge/drawbridge/testdata/mock"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

var (
	//go:embed files.txtar
	filesSeed []byte
	//go:embed memory.jsonl
	memorySeed []byte
	//go:embed native.py
	native string
)

// A Command starts a server over stdio. Env is what it needs in addition to any other environment.
type Command struct {
	Path string
	Args []string
	Env  map[string]string
	Dir  string
}

// Servers holds the state and the ledgers of the three servers, in files that last as long as the test.
// The test binary serves office, so its TestMain must call mock.OfficeMain.
type Servers struct {
	t   testing.TB
	dir string
}

// NewServers seeds the servers' state. It starts no server.
func NewServers(t testing.TB) *Servers {
	t.Helper()
	s := &Servers{t: t}
	// The filesystem server reports paths with their links resolved.
	dir, err := filepath.EvalSymlinks(t.TempDir())
	s.check(err)
	s.dir = dir
	s.Reset()
	return s
}

func (s *Servers) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *Servers) workspace() string { return filepath.Join(s.dir, "workspace") }

func (s *Servers) graph() string { return filepath.Join(s.dir, "memory.jsonl") }

func (s *Servers) records() string { return filepath.Join(s.dir, "office.json") }

func (s *Servers) ledger(server string) string { return filepath.Join(s.dir, server+".ledger") }

// Reset goes back to the seeds and to empty ledgers, at the same paths. Servers are to be started anew after it.
func (s *Servers) Reset() {
	s.t.Helper()
	s.check(os.RemoveAll(s.workspace()))
	s.check(os.Mkdir(s.workspace(), 0o700))
	s.check(txtar.Write(txtar.Parse(filesSeed), s.workspace()))
	s.check(os.WriteFile(s.graph(), memorySeed, 0o600))
	s.check(os.RemoveAll(s.records()))
	for _, server := range serverNames {
		s.check(os.WriteFile(s.ledger(server), nil, 0o600))
	}
}

// Commands says how to start files, memory and office. Each ends when its stdin closes.
func (s *Servers) Commands() map[string]Command {
	s.t.Helper()
	node := programs.Path(s.t, "node")
	self, err := os.Executable()
	s.check(err)

	files := s.recorded("files", node, programs.Server(s.t, "filesystem"), s.workspace())
	files.Dir = s.workspace()
	memory := s.recorded("memory", node, programs.Server(s.t, "memory"))
	memory.Env["MEMORY_FILE_PATH"] = s.graph()
	// The flag keeps a binary whose TestMain lacks the hook from running its tests again.
	office := s.recorded("office", self, "-test.run=^$")
	office.Env[mock.OfficeState] = s.records()
	return map[string]Command{"files": files, "memory": memory, "office": office}
}

// recorded wraps a command line so that its stdin is copied to the server's ledger.
func (s *Servers) recorded(server string, argv ...string) Command {
	s.t.Helper()
	// tee writes to its stdout first, so a request is in the ledger before the server can answer it.
	const pipeline = `tee=$1; ledger=$2; shift 2; "$tee" /dev/fd/3 3>&1 >>"$ledger" | "$@"`
	return Command{
		Path: programs.Path(s.t, "sh"),
		Args: append([]string{"-c", pipeline, server, programs.Path(s.t, "tee"), s.ledger(server)}, argv...),
		Env:  map[string]string{},
		Dir:  s.dir,
	}
}

// RunNative runs the script on plain CPython, with servers of its own that have ended when it returns.
// An error has all that the script printed.
func (s *Servers) RunNative(script Script) error {
	s.t.Helper()
	job, err := json.Marshal(map[string]any{"name": script.Name, "code": script.Code, "commands": s.Commands()})
	if err != nil {
		return err
	}
	python := exec.CommandContext(s.t.Context(), programs.Path(s.t, "python3"), "-I", "-c", native)
	python.Dir = s.dir
	python.Stdin = bytes.NewReader(job)
	output, err := python.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", script.Name, err, strings.TrimSpace(string(output)))
	}
	return nil
}
