package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/drawbridge/drawbridge/testdata/programs"
)

const librariesLock = "drawbridge-libraries.lock"

type wheelFiles = map[string]string

// A librarySite is a site whose packages come through one installer.
type librarySite struct {
	*site
	installer string
}

func withEachInstaller(t *testing.T, test func(t *testing.T, s librarySite)) {
	if testing.Short() {
		t.Skip("each change of libraries takes a new start image")
	}
	t.Run("pip", func(t *testing.T) {
		programs.Python(t, "pip")
		test(t, librarySite{newSite(t, "# the owner's comment\n"), "pip"})
	})
	t.Run("uv", func(t *testing.T) {
		programs.Path(t, "uv")
		test(t, librarySite{newSite(t, "# the owner's comment\n"), "uv"})
	})
}

// libraries runs a command under `libraries`, and returns all that it prints.
func (s librarySite) libraries(status int, command string, args ...string) string {
	s.Helper()
	args = append([]string{"libraries", command, "--installer", s.installer, "--"}, args...)
	out, err := s.command(args...).CombinedOutput()
	if statusOf(err) != status {
		s.Fatalf("%q: %v, want status %d\n%s", args, err, status, out)
	}
	return string(out)
}

// refused is like libraries, and also checks that no file has changed.
func (s librarySite) refused(status int, command string, args ...string) string {
	s.Helper()
	before := s.tree(".")
	out := s.libraries(status, command, args...)
	if diff := cmp.Diff(before, s.tree(".")); diff != "" {
		s.Fatalf("%s %q failed, and changed:\n%s", command, args, diff)
	}
	return out
}

// tree returns the text of each file in a folder of the site.
func (s librarySite) tree(dir string) map[string]string {
	files := map[string]string{}
	s.check(fs.WalkDir(os.DirFS(s.dir), dir, func(name string, _ fs.DirEntry, err error) error {
		files[name] = s.read(name)
		return err
	}))
	return files
}

func (s librarySite) prints(code, want string) {
	s.Helper()
	s.write("script.py", code)
	contains(s, string(s.run(0, "run", "script.py")), want)
}

func TestLibrariesAreAddedLockedAndRemoved(t *testing.T) {
	withEachInstaller(t, func(t *testing.T, s librarySite) {
		index := newPackageIndex(t, s.site)
		index.wheel("base-1.0", wheelFiles{"base-1.0.data/purelib/base.py": "V = 1"})
		index.wheel("fast-1.0", wheelFiles{
			"fast/__init__.py":           "from base import V\ntry: from . import _c\nexcept ImportError: pass",
			"fast/_c.abi3.so":            "compiled",
			"fast.pth":                   "import fast",
			"fast-1.0.data/scripts/tool": "a command",
		}, "base", "windows; sys_platform == 'win32' and extra == 'windows'")
		contains(t, s.libraries(0, "add", "Fast >= 1"), "Added base 1.0", "Added fast 1.0", "restart")
		s.prints("import fast; print('version', fast.V)", "version 1")
		contains(t, s.read("drawbridge.yaml"), "# the owner's comment")
		contains(t, string(s.run(0, "libraries")), "Fast>=1", "(a dependency)")
		unwanted := regexp.MustCompile(`\.(so|pth|pyc)$|/tool$`)
		for name := range s.tree("drawbridge-libraries") {
			if unwanted.MatchString(name) {
				t.Errorf("%s was installed", name)
			}
		}

		// A newer release is taken only once its package is named.
		index.wheel("base-2.0", wheelFiles{"base.py": "V = 2"})
		index.wheel("other-1.0", wheelFiles{"other.py": ""}, "base")
		index.wheel("eager-1.0", wheelFiles{"eager.py": ""}, "base>=2")
		s.libraries(0, "add", "other")
		s.prints("import other, base; print('version', base.V)", "version 1")
		contains(t, s.refused(1, "add", "eager"), "name it in `libraries add` too")

		second := librarySite{newSite(t, ""), s.installer}
		second.write(librariesLock, s.read(librariesLock))
		contains(t, string(second.run(0, "libraries")), "libraries install")
		second.libraries(0, "install")
		if diff := cmp.Diff(s.tree("drawbridge-libraries"), second.tree("drawbridge-libraries")); diff != "" {
			t.Error(diff)
		}

		// The index replaces the file of a locked release.
		index.wheel("base-1.0", wheelFiles{"base.py": "V = 'replaced'"})
		contains(t, strings.ToLower(second.refused(1, "install")), "hash")
		contains(t, strings.ToLower(second.refused(1, "add", "other")), "hash")

		contains(t, s.refused(2, "remove", "base"), "was not added")
		contains(t, s.libraries(0, "add", "eager", "base"), "Changed base from 1.0 to 2.0")
		contains(t, s.libraries(0, "remove", "eager", "FAST"), "Removed eager", "Removed fast", "2 packages")
		contains(t, s.libraries(0, "remove", "other", "base"), "0 packages")
	})
}

func TestLibrariesThatAreRefused(t *testing.T) {
	withEachInstaller(t, func(t *testing.T, s librarySite) {
		index := newPackageIndex(t, s.site)

		index.wheel("numpy-1.0", wheelFiles{"numpy/__init__.py": "import numpy._c", "numpy/_c.abi3.so": ""})
		index.wheel("plots-1.0", wheelFiles{"plots.py": "import numpy"}, "numpy")
		contains(t, s.refused(1, "add", "plots"), "numpy 1.0 (needed by plots)", "compiled part", "python use data")

		index.wheel("hollow-1.0", wheelFiles{"hollow/__init__.py": "", "hollow/etree.abi3.so": ""})
		contains(t, s.refused(1, "add", "hollow"), "hollow 1.0", "compiled part", "hollow.etree")

		index.wheel("loud-1.0", wheelFiles{"loud.py": `raise OSError("\x1b[2J")`})
		contains(t, s.refused(1, "add", "loud"), "cannot be imported", "<U+001B>")

		// Had a build run, its file would be among the changes.
		source := index.sdist("source-1.0", filepath.Join(s.dir, "built"))
		contains(t, s.refused(1, "add", "source"), "Only wheels")
		index.wheel("builder-1.0", wheelFiles{"builder.py": ""}, "source @ "+source)
		if out := s.refused(1, "add", "builder"); s.installer == "pip" {
			contains(t, out, "does not let pip build")
		}

		plain := index.wheel("plain-1.0", wheelFiles{"plain.py": ""})
		index.wheel("linker-1.0", wheelFiles{"linker.py": ""}, "plain @ "+plain)
		s.refused(1, "add", "linker")

		index.wheel("bomb-1.0", wheelFiles{"bomb.py": strings.Repeat("\n", 257<<20)})
		contains(t, s.refused(1, "add", "bomb"), "over 256 MiB")

		s.write("drawbridge-libraries/mine.py", "")
		contains(t, s.refused(2, "add", "plain"), "was not made by this command")
	})
}

func TestLibrariesCannotClimbOut(t *testing.T) {
	withEachInstaller(t, func(t *testing.T, s librarySite) {
		newPackageIndex(t, s.site).wheel("climber-1.0", wheelFiles{"../../climbed.py": ""})
		if s.installer == "pip" {
			contains(t, s.refused(1, "add", "climber"), "unsafe path")
			return
		}
		s.libraries(0, "add", "climber") // uv leaves the file out
		for name := range s.tree(".") {
			if filepath.Base(name) == "climbed.py" {
				t.Errorf("%s was written", name)
			}
		}
	})
}

func TestLibrariesFromTheRealIndex(t *testing.T) {
	withEachInstaller(t, func(t *testing.T, s librarySite) {
		s.check(os.Remove(filepath.Join(s.dir, "drawbridge.yaml")))
		out, err := s.command("libraries", "add", "--installer", s.installer, "openpyxl", "pyyaml").CombinedOutput()
		if strings.Contains(string(out), s.installer+" failed") {
			programs.Missing(t, "the index is out of reach: %s", out)
		}
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		s.prints(`
import openpyxl, yaml
book = openpyxl.Workbook()
book.active.append(yaml.safe_load("[total, 42]"))
book.save("/tmp/book.xlsx")
print(list(openpyxl.load_workbook("/tmp/book.xlsx").active.values))
`, "[('total', 42)]")
	})
}

func TestALibraryUsesTheDataBundlesPackages(t *testing.T) {
	s := newSite(t, fmt.Sprintf("python: %q\n", programs.DataBundle(t)))
	if out, err := s.command("libraries", "add", "seaborn==0.13.2").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	run := s.command("run", "-")
	run.Stdin = strings.NewReader(`import os, seaborn; print(os.path.exists("/packages/numpy")); seaborn.histplot([1, 2, 2])`)
	out, _ := run.CombinedOutput()
	contains(t, string(out), "False", "drew a chart")
}

func TestLibrariesWithoutAnInstaller(t *testing.T) {
	cmd := newSite(t, "").command("libraries", "add", "openpyxl")
	cmd.Env = append(os.Environ(), "PATH="+t.TempDir())
	out, _ := cmd.CombinedOutput()
	contains(t, string(out), "neither uv nor a Python with pip")
}
