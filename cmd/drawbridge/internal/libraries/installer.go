package libraries

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// The files that installers read from the scratch folder. Requirements are never put on a command line.
const (
	requirementsFile = "requirements.txt"
	constraintsFile  = "constraints.txt"
	hashesFile       = "hashes.txt"
)

// maxScratchBytes bounds what an installer may write, which includes compiled files and its own copies.
const maxScratchBytes = 4 * maxBytes

// An installer is pip or uv, at work in a scratch folder.
//
// On every system, both choose wheels as for Linux on x86-64. The compiled files are left out in any case, and one hash
// then serves all machines.
type installer interface {
	fmt.Stringer
	// resolve chooses a wheel for each package that requirementsFile needs, within constraintsFile.
	resolve(ctx context.Context, python string) ([]Package, error)
	// fetch gets exactly the wheels of a lock, and checks their hashes.
	fetch(ctx context.Context, lock Lock) error
	// read calls use with the files of a package that has been fetched.
	read(p Package, use func(files fs.FS) error) error
}

// findInstaller returns the installer of a name. If the name is empty it prefers pip, whose wheels are checked before
// anything unpacks them.
func findInstaller(ctx context.Context, name, dir string) (installer, error) {
	if name != "uv" {
		if python, found := findPip(ctx, dir); found {
			return pip{interpreter: python, dir: dir}, nil
		}
	}
	if name != "pip" {
		if path, err := exec.LookPath("uv"); err == nil {
			return uv{path: path, dir: dir}, nil
		}
	}

	switch name {
	case "pip":
		return nil, errors.New("no Python on the PATH has pip; install it, or use --installer uv")
	case "uv":
		return nil, errors.New("uv is not on the PATH; install it, or use --installer pip")
	default:
		return nil, errors.New("neither uv nor a Python with pip is on the PATH; install one of them")
	}
}

// runIn runs an installer in the scratch folder, with the owner's environment. It stops one that writes too much.
func runIn(ctx context.Context, dir string, tool installer, program string, args ...string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go cancelWhenFull(ctx, cancel, dir)

	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	cmd.WaitDelay = time.Second
	output, err := cmd.CombinedOutput()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		const most = 4000
		end := output[max(len(output)-most, 0):]
		return fmt.Errorf("%s failed (%w):\n%s", tool, err, strings.TrimSpace(string(end)))
	}
	return nil
}

// cancelWhenFull watches the size of a folder until ctx ends.
func cancelWhenFull(ctx context.Context, cancel context.CancelCauseFunc, dir string) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(250 * time.Millisecond):
		}
		if sizeOf(dir) > maxScratchBytes {
			cancel(fmt.Errorf("the packages take over %d MiB, where libraries may hold %d MiB",
				maxScratchBytes>>20, maxBytes>>20))
		}
	}
}

// sizeOf adds up the files in a folder that is changing, and so passes over those that it cannot read.
func sizeOf(dir string) (size int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += info.Size()
		}
		return nil
	})
	return size
}
