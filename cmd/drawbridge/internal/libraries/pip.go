package libraries

import (
	"archive/zip"
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed run_pip.py
var runPip string

// pip downloads wheels, and never installs one.
type pip struct {
	interpreter string // the path of the host's Python
	dir         string
}

// findPip returns the first Python on the PATH that has pip.
func findPip(ctx context.Context, dir string) (python string, found bool) {
	for _, name := range []string{"python3", "python", "py"} {
		probe := exec.CommandContext(ctx, name, "-c", "import pip; from sys import addaudithook")
		probe.Dir = dir
		if probe.Run() == nil {
			return probe.Path, true
		}
	}
	return "", false
}

func (pip) String() string { return "pip" }

func (p pip) wheelDir() string { return filepath.Join(p.dir, "wheels") }

func (p pip) download(ctx context.Context, python string, more ...string) error {
	args := []string{
		"-c", runPip, "download",
		"--no-input",
		"--disable-pip-version-check",
		"--progress-bar=off",
		"--only-binary=:all:",
		"--implementation=cp",
		"--python-version=" + python,
		"--dest=" + p.wheelDir(),
	}
	// pip takes only the platforms that are listed, where uv takes every older one too.
	for glibc := 28; glibc >= 5; glibc-- {
		args = append(args, fmt.Sprintf("--platform=manylinux_2_%d_x86_64", glibc))
	}
	args = append(args, "--platform=manylinux2014_x86_64")
	return runIn(ctx, p.dir, p, p.interpreter, slices.Concat(args, more)...)
}

func (p pip) resolve(ctx context.Context, python string) ([]Package, error) {
	if err := p.download(ctx, python, "-r", requirementsFile, "-c", constraintsFile); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(p.wheelDir())
	if err != nil {
		return nil, err
	}

	var packages []Package
	for _, entry := range entries {
		name, version, ok := parseWheelName(entry.Name())
		if !ok {
			return nil, fmt.Errorf("%.200q is not a wheel", entry.Name())
		}
		digest, err := digestOf(filepath.Join(p.wheelDir(), entry.Name()))
		if err != nil {
			return nil, err
		}
		packages = append(packages, Package{Name: name, Version: version, SHA256: digest})
	}
	return packages, nil
}

func (p pip) fetch(ctx context.Context, lock Lock) error {
	var missing []string
	for _, wanted := range lock.Packages {
		if _, found := p.find(wanted); !found {
			missing = append(missing, wanted.hashedPin())
		}
	}
	if len(missing) == 0 {
		return nil
	}
	if err := writeLines(p.dir, hashesFile, missing); err != nil {
		return err
	}
	return p.download(ctx, lock.Python, "--no-deps", "--require-hashes", "-r", hashesFile)
}

// find returns the path of the downloaded wheel that has a package's name and hash.
func (p pip) find(wanted Package) (path string, found bool) {
	entries, _ := os.ReadDir(p.wheelDir()) // there may be none yet
	for _, entry := range entries {
		if name, _, _ := parseWheelName(entry.Name()); name != wanted.Name {
			continue
		}
		path := filepath.Join(p.wheelDir(), entry.Name())
		if digest, err := digestOf(path); err == nil && digest == wanted.SHA256 {
			return path, true
		}
	}
	return "", false
}

func (p pip) read(wanted Package, use func(fs.FS) error) error {
	path, found := p.find(wanted)
	if !found {
		return errors.New("it does not have the hash in the lock file")
	}
	wheel, err := zip.OpenReader(path)
	if err != nil {
		return err
	}
	defer wheel.Close()

	// As a file system, the archive would quietly give a file that climbs out another name.
	for _, file := range wheel.File {
		if err := checkPath(strings.TrimSuffix(file.Name, "/")); err != nil {
			return err
		}
	}
	return use(wheel)
}

// parseWheelName reads a file name such as "et_xmlfile-2.0.0-py3-none-any.whl".
func parseWheelName(file string) (name, version string, ok bool) {
	parts := strings.Split(file, "-")
	if len(parts) < 5 || !strings.HasSuffix(file, ".whl") {
		return "", "", false
	}
	return canonicalName(parts[0]), parts[1], true
}

func digestOf(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return "", err
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), nil
}
