package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/drawbridge/drawbridge/testdata/programs"
)

// eachScript calls check with each script in testdata/scripts, and compares what
// it returns with the .out file beside the script.
func eachScript(t *testing.T, check func(t *testing.T, path string) []byte) {
	paths, _ := filepath.Glob("../testdata/scripts/*.py")
	if len(paths) == 0 {
		t.Fatal("no scripts")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(strings.TrimSuffix(path, ".py") + ".out")
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(string(want), string(check(t, path))); diff != "" {
				t.Errorf("output (-want +got):\n%s", diff)
			}
		})
	}
}

func TestScripts(t *testing.T) {
	eachScript(t, func(t *testing.T, path string) []byte {
		code, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		result := mustRun(t, string(code))
		return []byte(result.Stdout.String() + result.Stderr.String())
	})
}

func TestScriptsOnNativePython(t *testing.T) {
	python := programs.Python(t, "sys; assert sys.version_info >= (3, 12)")
	eachScript(t, func(t *testing.T, path string) []byte {
		out, err := exec.Command(python, "-I", "-Xutf8", path).Output()
		if err != nil {
			t.Fatal(err)
		}
		return out
	})
}
