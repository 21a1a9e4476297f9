package programs

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// PostgresVariable may hold the URL of a server. The tests then keep their states there, and not in SQLite.
const PostgresVariable = "DRAWBRIDGE_TEST_POSTGRES"

// State returns a config's state for one test: a folder beside the config, or a new database.
func State(t testing.TB) string {
	t.Helper()
	if server := os.Getenv(PostgresVariable); server != "" {
		return NewDatabase(t, server)
	}
	return ".drawbridge"
}

// SQL runs statements on a PostgreSQL database, or a query for one row.
func SQL(address, statements string, into ...any) error {
	conn, err := pgx.Connect(context.Background(), address)
	if err != nil {
		return err
	}
	defer conn.Close(context.Background())
	if into != nil {
		return conn.QueryRow(context.Background(), statements).Scan(into...)
	}
	_, err = conn.Exec(context.Background(), statements)
	return err
}

// NewDatabase returns the URL of a new database on a server, which lasts as long as the test.
func NewDatabase(t testing.TB, server string) string {
	t.Helper()
	name := "test_" + strings.ToLower(rand.Text())
	address, err := url.Parse(server)
	if err != nil {
		t.Fatal(err)
	}
	if err := SQL(server, "CREATE DATABASE "+name); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = SQL(server, "DROP DATABASE "+name+" WITH (FORCE)") }) // the server may have gone first
	address.Path = "/" + name
	return address.String()
}

// A Postgres is a server on loopback that one test may stop and start.
type Postgres struct {
	t        testing.TB
	bin, dir string
	port     int
	// URL is that of an empty database.
	URL string
}

// StartPostgres starts a new server, which lasts as long as the test.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	bin := postgresPrograms(t)
	// Unlike the test's own folder, this one can be reached by another user.
	dir, err := os.MkdirTemp("", "drawbridge-postgres")
	if err != nil {
		t.Fatal(err)
	}
	p := &Postgres{t: t, bin: bin, dir: dir, port: freePort(t)}
	p.URL = fmt.Sprintf("postgres://postgres@127.0.0.1:%d/postgres?sslmode=disable", p.port)
	t.Cleanup(func() {
		_ = p.command("pg_ctl", "stop", "-D", dir, "-m", "immediate").Run() // it may be stopped
		os.RemoveAll(dir)
	})

	if os.Geteuid() == 0 {
		p.must(exec.Command("chown", "nobody", dir))
	}
	p.Run("initdb", "-D", dir, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale", "C", "--no-sync")
	p.Start()

	// A host remembers a state by its address, which must not be that of an earlier test with the same port.
	name := "test_" + strings.ToLower(rand.Text())
	if err := SQL(p.URL, "CREATE DATABASE "+name); err != nil {
		t.Fatal(err)
	}
	p.URL = strings.Replace(p.URL, "/postgres?", "/"+name+"?", 1)
	return p
}

// postgresPrograms returns the folder of PostgreSQL's programs: those on the PATH, or else where Debian puts them.
func postgresPrograms(t testing.TB) string {
	t.Helper()
	if path, err := exec.LookPath("initdb"); err == nil {
		path, _ = filepath.EvalSymlinks(path) // to where the other programs are
		return filepath.Dir(path)
	}
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if found == nil {
		Missing(t, "PostgreSQL's initdb is not on the PATH")
	}
	return filepath.Dir(found[len(found)-1])
}

func freePort(t testing.TB) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// command runs as nobody in place of root, whom PostgreSQL refuses.
func (p *Postgres) command(program string, args ...string) *exec.Cmd {
	argv := slices.Concat([]string{filepath.Join(p.bin, program)}, args)
	if os.Geteuid() == 0 {
		argv = slices.Concat([]string{"setpriv", "--reuid", "nobody", "--regid", "nogroup", "--clear-groups"}, argv)
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = p.dir
	return cmd
}

func (p *Postgres) must(cmd *exec.Cmd) {
	p.t.Helper()
	if out, err := cmd.CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(p.dir, "log"))
		p.t.Fatalf("%v: %v\n%s\n%s", cmd, err, out, log[max(len(log)-2000, 0):])
	}
}

// Run runs one of PostgreSQL's programs, in the server's own folder.
func (p *Postgres) Run(program string, args ...string) {
	p.t.Helper()
	p.must(p.command(program, args...))
}

// Path is that of a file in the server's folder.
func (p *Postgres) Path(name string) string { return filepath.Join(p.dir, name) }

// Start returns once the server answers. Its commits are not durable unless a client asks for that.
func (p *Postgres) Start() {
	p.t.Helper()
	const settings = "-c listen_addresses=127.0.0.1 -c unix_socket_directories= -c synchronous_commit=off"
	options := fmt.Sprintf("-p %d %s", p.port, settings)
	p.Run("pg_ctl", "start", "-D", p.dir, "-l", "log", "-w", "-t", "300", "-o", options)
}

// Stop takes a mode: "fast" is orderly, and "immediate" is a crash.
func (p *Postgres) Stop(mode string) {
	p.t.Helper()
	p.Run("pg_ctl", "stop", "-D", p.dir, "-w", "-t", "300", "-m", mode)
}
