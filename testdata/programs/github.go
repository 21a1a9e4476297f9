package programs

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/natefinch/atomic"
)

// The npm package that has GitHub's OpenAPI descriptions. It is not among the [Peers], since it would add 436 MB to
// them, of which tests need one file.
const (
	octokitVersion   = "24.0.0"
	octokitIntegrity = "KIpEIm6oND1tyTT3m/xyJZVJuduifs9BKLevaIjm+MBheg4ossTzLrx2leNgJoXccoIx5SjGGH/Esu/yecjirg=="
	octokitFile      = "package/generated/api.github.com.json"
)

// GitHubDescription returns the path of the OpenAPI description of GitHub's API. It puts that in the user's cache on
// first use.
func GitHubDescription(t testing.TB) string {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	cache, err := os.UserCacheDir()
	check(err)
	path := filepath.Join(cache, "drawbridge", "test-github-"+octokitVersion+".json")
	if _, err := os.Stat(path); err == nil {
		return path
	}

	const release = "@octokit/openapi@" + octokitVersion
	pack := exec.Command(Path(t, "npm"), "pack", "--ignore-scripts", "--loglevel=error", release)
	pack.Dir = t.TempDir()
	var complaints strings.Builder
	pack.Stderr = &complaints
	name, err := pack.Output()
	if err != nil {
		Missing(t, "npm pack: %v\n%s", err, &complaints)
	}
	archive, err := os.ReadFile(filepath.Join(pack.Dir, strings.TrimSpace(string(name))))
	check(err)
	description, err := openOctokitFile(archive)
	check(err)
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	check(atomic.WriteFile(path, description))
	return path
}

func openOctokitFile(archive []byte) (io.Reader, error) {
	digest := sha512.Sum512(archive)
	if base64.StdEncoding.EncodeToString(digest[:]) != octokitIntegrity {
		return nil, errors.New("@octokit/openapi does not have the digest that it is pinned to")
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	files := tar.NewReader(unzipped)
	for {
		header, err := files.Next()
		if err != nil || header.Name == octokitFile {
			return files, err
		}
	}
}
