package libraries

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const sampleLock = "../../../../testdata/formats/libraries-1.lock"

func TestTheSampleLockIsReadAndWritten(t *testing.T) {
	lock, err := ReadLock(sampleLock)
	if err != nil {
		t.Fatal(err)
	}
	if p, _ := lock.Package("openpyxl"); p.Version != "3.1.5" || lock.Requirement("openpyxl") == "" {
		t.Errorf("read %+v", lock)
	}
	want, _ := os.ReadFile(sampleLock)
	if got, _ := lock.encode(); string(got) != string(want) {
		t.Errorf("wrote %s", got)
	}
}

func TestBadLocks(t *testing.T) {
	sample, _ := os.ReadFile(sampleLock)
	for _, c := range []struct{ old, new, want string }{
		{`"version": 1`, `"version": 2`, "newer Drawbridge"},
		{`"3.12"`, `"3.12 --pre"`, "damaged"},
		{`"name": "jinja2"`, `"name": "--pre"`, "damaged"},
		{`"3.1.5"`, `"3.1.5\n--pre"`, "damaged"},
		{`"sha256": "`, `"sha256": " `, "damaged"},
		{`"jinja2",`, `"-e .",`, "damaged"},
		{`{`, `<<<<<<<`, "damaged"},
	} {
		path := filepath.Join(t.TempDir(), "lock")
		if err := os.WriteFile(path, []byte(strings.Replace(string(sample), c.old, c.new, 1)), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := ReadLock(path); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %s: %v", c.new, err)
		}
	}
}

func TestRequirements(t *testing.T) {
	for _, text := range []string{"a", "ruamel.yaml", "Jinja2[i18n, x] >= 3, <4", "a==1.*", "a~=1.2rc1"} {
		if _, err := parseRequirement(text); err != nil {
			t.Error(err)
		}
	}
	for _, text := range []string{
		"", "-r x", "a --pre", "a b", "a\n", "a\nb", ".", "a/b", `a\b`, "a.whl", "a-1.tar.gz", "a.zip[x]", "a==1.zip",
		"a @ https://example.com/a.whl", "git+https://example.com/a", "a; os_name == 'nt'", "${A}",
	} {
		if _, err := parseRequirement(text); err == nil {
			t.Errorf("%q was taken", text)
		}
	}
}

func TestTheConfigKeepsItsLayout(t *testing.T) {
	for before, want := range map[string]string{
		"":                                   "libraries:\n  folders: [./x]\n",
		"a:   1 # c":                         "a:   1 # c\nlibraries:\n  folders: [./x]\n",
		"\ufeffa: 1\r\n":                     "\ufeffa: 1\r\nlibraries:\r\n  folders: [./x]\r\n",
		"---\n a: 1\n...\n":                  "---\n a: 1\n libraries:\n   folders: [./x]\n...\n",
		`{"a": 1}`:                           `{"libraries": {"folders": [./x]}, "a": 1}`,
		"libraries: # c\na: 1\n":             "libraries: {folders: [./x]} # c\na: 1\n",
		"libraries: {}\n":                    "libraries: {folders: [./x]}\n",
		"libraries:\n    preload: [a]\n":     "libraries:\n    folders: [./x]\n    preload: [a]\n",
		"libraries:\n  folders: ~\n":         "libraries:\n  folders: [./x]\n",
		"libraries:\n  folders: [é] # c\n":   "libraries:\n  folders: [./x, é] # c\n",
		"libraries:\n  folders:\n  - a #c\n": "libraries:\n  folders:\n  - ./x\n  - a #c\n",
		// An edit that would change something else is refused.
		"a: &a [b]\nlibraries:\n  folders: *a\n": "",
	} {
		if got, err := withFolder([]byte(before), "./x"); string(got) != want {
			t.Errorf("%q became %q (%v), want %q", before, got, err, want)
		}
	}
}

func TestAFailedCommitIsUndone(t *testing.T) {
	dir := t.TempDir()
	p := Project{Config: filepath.Join(dir, "drawbridge.yaml")}
	w := &workspace{dir: t.TempDir()}
	old := filepath.Join(p.Folder(), "old.py")
	for _, err := range []error{makeFolder(p.Folder()), makeFolder(w.folder()), os.WriteFile(old, nil, 0o600)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	c, err := p.prepareCommit()
	if err != nil {
		t.Fatal(err)
	}

	c.config.path = filepath.Join(dir, "gone", "drawbridge.yaml") // so the last step fails
	if err := c.apply(w, emptyLock(oldestPython)); err == nil {
		t.Fatal("it succeeded")
	}
	if _, err := os.Stat(old); err != nil {
		t.Error(err)
	}
	if _, err := os.Stat(p.LockFile()); err == nil {
		t.Error("the lock file was left")
	}
}
