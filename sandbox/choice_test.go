package sandbox

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDamagedAndMissingBundlesAreNamed(t *testing.T) {
	t.Setenv("DRAWBRIDGE_PYTHON", "")
	var bundle bytes.Buffer
	w := zip.NewWriter(&bundle)
	for name, text := range map[string]string{"bundle.json": `{"format": 1, "version": "3.13.0"}`, "lib/module.pyc": "whole"} {
		file, _ := w.CreateHeader(&zip.FileHeader{Name: name}) // a buffer cannot fail
		_, _ = file.Write([]byte(text))
	}
	w.Close()
	opts := Options{CacheDir: t.TempDir()}
	write := func(name string, data []byte) string {
		path := filepath.Join(opts.bundleDir(), name)
		if err := os.MkdirAll(opts.bundleDir(), 0o700); err != nil || os.WriteFile(path, data, 0o600) != nil {
			t.Fatal("cannot write", path)
		}
		return path
	}
	for want, path := range map[string]string{
		`"lib/module.pyc" is damaged`: write("changed.zip", bytes.Replace(bundle.Bytes(), []byte("whole"), []byte("other"), 1)),
		"not a Python bundle":         write("cut.zip", bundle.Bytes()[:100]),
		"must end in .zip":            write("renamed", bundle.Bytes()),
	} {
		if _, err := Install(t.Context(), opts, path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
	write("selected", []byte("deleted"))
	all, err := Interpreters(opts)
	if err != nil || len(all) != 3 || !strings.Contains(all[0].InUse, `"deleted", is gone`) || all[1].Version != "3.13.0" || all[2].Problem == "" {
		t.Errorf("got %+v, %v", all, err)
	}
}
