package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// A packageIndex serves Python packages on loopback. While its test runs, it is the only index of pip and of uv.
type packageIndex struct {
	*site
	url string

	mu    sync.Mutex
	files map[string][]byte
}

func newPackageIndex(t *testing.T, s *site) *packageIndex {
	index := &packageIndex{site: s, files: map[string][]byte{}}
	server := httptest.NewServer(index)
	t.Cleanup(server.Close)
	index.url = server.URL

	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "PIP_") || strings.HasPrefix(name, "UV_") {
			t.Setenv(name, "") // so that it is put back
			os.Unsetenv(name)
		}
	}
	t.Setenv("PIP_CONFIG_FILE", os.DevNull)
	t.Setenv("PIP_NO_CACHE_DIR", "1")
	t.Setenv("PIP_INDEX_URL", server.URL+"/simple")
	t.Setenv("UV_NO_CONFIG", "1")
	t.Setenv("UV_DEFAULT_INDEX", server.URL+"/simple")
	return index
}

func (x *packageIndex) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if name, isFile := strings.CutPrefix(r.URL.Path, "/files/"); isFile {
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(x.files[name]))
		return
	}
	project := strings.Trim(strings.TrimPrefix(r.URL.Path, "/simple"), "/")
	w.Header().Set("Content-Type", "text/html")
	for name, data := range x.files {
		if strings.HasPrefix(name, project+"-") {
			fmt.Fprintf(w, "<a href=\"/files/%s#sha256=%x\">%[1]s</a>\n", name, sha256.Sum256(data))
		}
	}
}

func (x *packageIndex) put(name string, data []byte) (url string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.files[name] = data
	return x.url + "/files/" + name
}

// wheel publishes a release such as "alpha-1.0". It is a platform wheel if it has a .so file.
func (x *packageIndex) wheel(release string, files map[string]string, requires ...string) (url string) {
	tag := "py3-none-any"
	for name := range files {
		if strings.HasSuffix(name, ".so") {
			tag = "cp312-abi3-manylinux_2_17_x86_64"
		}
	}
	name, version, _ := strings.Cut(release, "-")
	metadata := fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\n", name, version)
	for _, requirement := range requires {
		metadata += "Requires-Dist: " + requirement + "\n"
	}
	info := release + ".dist-info/"
	files[info+"METADATA"] = metadata
	files[info+"WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: " + tag + "\n"
	files[info+"RECORD"] = ""
	names := slices.Sorted(maps.Keys(files))
	files[info+"RECORD"] = strings.Join(names, ",,\n") + ",,\n"

	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, name := range names {
		w, err := archive.Create(name)
		x.check(err)
		_, err = io.WriteString(w, files[name])
		x.check(err)
	}
	x.check(archive.Close())
	return x.put(release+"-"+tag+".whl", out.Bytes())
}

// sdist publishes a release whose build creates a file.
func (x *packageIndex) sdist(release, witness string) (url string) {
	files := map[string]string{
		"pyproject.toml": "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n",
		"backend.py":     fmt.Sprintf("open(%q, 'w')\n", witness),
	}
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	for name, text := range files {
		x.check(archive.WriteHeader(&tar.Header{Name: release + "/" + name, Mode: 0o644, Size: int64(len(text))}))
		_, err := io.WriteString(archive, text)
		x.check(err)
	}
	x.check(archive.Close())
	x.check(zipped.Close())
	return x.put(release+".tar.gz", out.Bytes())
}
