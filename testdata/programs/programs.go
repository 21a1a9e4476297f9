// Package programs finds the outside programs that tests use. A test skips if
// one is missing, except in CI, where it fails.
//
// Tests may call it in parallel, even from several processes: the one folder that they share is made under a file lock.
package programs

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// Missing skips or fails the test.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// Path returns the path of a program on the PATH.
func Path(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "%s is not on the PATH", name)
	}
	return path
}

// Python returns a native Python on which "import <imports>" succeeds.
func Python(t testing.TB, imports string) string {
	t.Helper()
	python := Path(t, "python3")
	if err := exec.Command(python, "-c", "import "+imports).Run(); err != nil {
		Missing(t, "python3 cannot run %q", "import "+imports)
	}
	return python
}

// Node returns a Node.js of at least a major version: the one named as in "node22", or else "node".
func Node(t testing.TB, major int) string {
	t.Helper()
	isNewEnough := fmt.Sprintf("process.exit(parseInt(process.versions.node) >= %d ? 0 : 1)", major)
	for _, name := range []string{fmt.Sprint("node", major), "node"} {
		if exec.Command(name, "-e", isNewEnough).Run() == nil {
			return Path(t, name)
		}
	}
	Missing(t, "neither node%d nor node is on the PATH at version %[1]d or later", major)
	return ""
}
