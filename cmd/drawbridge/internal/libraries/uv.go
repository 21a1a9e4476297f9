package libraries

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/pelletier/go-toml/v2"
)

// uv cannot download a wheel without unpacking it. It unpacks each into a scratch folder of its own, which is then read
// with as little trust as the wheel would be.
type uv struct {
	path string
	dir  string
}

// A pylock is the part of a pylock.toml (PEP 751) that says which wheels fit.
type pylock struct {
	Packages []struct {
		Name    string
		Version string
		Wheels  []struct {
			Hashes struct{ SHA256 string }
		}
	}
}

func (uv) String() string { return "uv" }

func (u uv) target(p Package) string { return filepath.Join(u.dir, "unpacked", p.Name) }

func (u uv) run(ctx context.Context, python, command string, more ...string) error {
	args := []string{
		"pip", command,
		"--quiet",
		"--color=never",
		"--no-python-downloads",
		"--no-sources",
		"--only-binary=:all:",
		"--python-version=" + python,
		"--python-platform=x86_64-manylinux_2_28",
		// uv unpacks into its cache, which must be where its size is watched.
		"--cache-dir=" + filepath.Join(u.dir, "uv-cache"),
	}
	return runIn(ctx, u.dir, u, u.path, slices.Concat(args, more)...)
}

func (u uv) resolve(ctx context.Context, python string) ([]Package, error) {
	const output = "pylock.toml"
	if err := u.run(ctx, python, "compile", requirementsFile, "-c", constraintsFile, "-o", output); err != nil {
		return nil, err
	}
	data, err := os.ReadFile(filepath.Join(u.dir, output))
	if err != nil {
		return nil, err
	}
	var chosen pylock
	if err := toml.Unmarshal(data, &chosen); err != nil {
		return nil, fmt.Errorf("reading what uv chose: %w", err)
	}

	var packages []Package
	for _, p := range chosen.Packages {
		if len(p.Wheels) == 0 || p.Wheels[0].Hashes.SHA256 == "" {
			return nil, fmt.Errorf("uv gave no hash of a wheel of %.100q; upgrade uv, or use --installer pip", p.Name)
		}
		packages = append(packages, Package{Name: p.Name, Version: p.Version, SHA256: p.Wheels[0].Hashes.SHA256})
	}
	return packages, nil
}

func (u uv) fetch(ctx context.Context, lock Lock) error {
	for _, p := range lock.Packages {
		if err := writeLines(u.dir, hashesFile, []string{p.hashedPin()}); err != nil {
			return err
		}
		err := u.run(ctx, lock.Python, "install",
			"--no-deps",
			"--require-hashes",
			"--no-compile-bytecode",
			"--link-mode=copy",
			"--target="+u.target(p),
			"-r", hashesFile,
		)
		if err != nil {
			return err
		}
	}
	return nil
}

func (u uv) read(p Package, use func(fs.FS) error) error {
	// uv puts a wheel's commands, headers and shared data beside its modules.
	for _, name := range []string{"bin", "Scripts", "include", "share", "etc"} {
		path := filepath.Join(u.target(p), name)
		if _, err := os.Stat(filepath.Join(path, "__init__.py")); err == nil {
			continue
		}
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	return use(os.DirFS(u.target(p)))
}
