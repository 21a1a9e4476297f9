package programs

import (
	"bufio"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"
)

//go:embed npm
var npm embed.FS

// Peers returns a folder with the scripts in npm and the packages that tests talk to.
// It installs them in the user's cache on first use.
func Peers(t testing.TB) string {
	t.Helper()
	Path(t, "node")
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	files, err := fs.Sub(npm, "npm")
	check(err)
	hash := sha256.New()
	entries, err := fs.ReadDir(files, ".")
	check(err)
	for _, entry := range entries {
		data, err := fs.ReadFile(files, entry.Name())
		check(err)
		hash.Write(data)
	}

	cache, err := os.UserCacheDir()
	check(err)
	dir := filepath.Join(cache, "drawbridge", fmt.Sprintf("test-peers-%.6x", hash.Sum(nil)))
	check(os.MkdirAll(filepath.Dir(dir), 0o700))
	lock := flock.New(dir + ".lock")
	check(lock.Lock())
	defer lock.Close()
	if _, err := os.Stat(dir); err == nil {
		return dir
	}

	// The packages are installed beside the folder, so that it is never seen half made.
	fresh := dir + ".new"
	check(os.RemoveAll(fresh))
	check(os.CopyFS(fresh, files))
	install := exec.Command(Path(t, "npm"), "ci", "--ignore-scripts", "--no-audit", "--no-fund")
	install.Dir = fresh
	if out, err := install.CombinedOutput(); err != nil {
		Missing(t, "npm ci: %v\n%s", err, out)
	}
	check(os.Rename(fresh, dir))
	return dir
}

// Server returns the script of one of the reference MCP servers, such as "filesystem".
func Server(t testing.TB, name string) string {
	t.Helper()
	return filepath.Join(Peers(t), "node_modules", "@modelcontextprotocol", "server-"+name, "dist", "index.js")
}

// Serve starts one of the scripts in npm until the test ends, and returns the first URL that it prints.
func Serve(t testing.TB, script string, args ...string) (url string) {
	t.Helper()
	cmd := exec.Command("node", append([]string{filepath.Join(Peers(t), script)}, args...)...)
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		in.Close() // which ends it
		_ = cmd.Wait()
	})
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "http") {
			return lines.Text()
		}
	}
	t.Fatalf("%s printed no URL", script)
	return ""
}
