package libraries

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
)

// lockVersion is the version of the lock file's format.
const lockVersion = 1

// A Lock is what the owner asked for, and the wheels that were chosen for it. It says nothing of where they came from,
// or of the machine that chose them.
type Lock struct {
	Version int `json:"version"`
	// Python is the version that the wheels were chosen for, such as "3.12".
	Python       string    `json:"python"`
	Requirements []string  `json:"requirements"`
	Packages     []Package `json:"packages"`
}

// A Package is one wheel of one release.
type Package struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	SHA256  string `json:"sha256"`
}

var (
	pythonForm  = regexp.MustCompile(`^3\.\d+$`)
	nameForm    = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)
	versionForm = regexp.MustCompile(`^\d[\w.+!]*$`)
	digestForm  = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

func emptyLock(python string) Lock {
	return Lock{Version: lockVersion, Python: python, Requirements: []string{}, Packages: []Package{}}
}

// ReadLock reads and checks a lock file.
func ReadLock(path string) (Lock, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Lock{}, err
	}
	var lock Lock
	err = json.Unmarshal(bytes.TrimPrefix(data, []byte(byteOrderMark)), &lock)
	if lock.Version > lockVersion {
		return Lock{}, invalidf("%s has version %d, which needs a newer Drawbridge", path, lock.Version)
	}
	if err == nil {
		err = lock.check()
	}
	if err != nil {
		return Lock{}, invalidf("%s is damaged; restore it, or delete it and add the packages again: %v", path, err)
	}
	return lock, nil
}

// check makes sure that each field is safe to hand to an installer.
func (l Lock) check() error {
	if l.Version != lockVersion {
		return fmt.Errorf("its version is %d", l.Version)
	}
	if !pythonForm.MatchString(l.Python) {
		return fmt.Errorf("%.100q is not a version of Python", l.Python)
	}
	for _, requirement := range l.Requirements {
		if _, err := parseRequirement(requirement); err != nil {
			return err
		}
	}
	for _, p := range l.Packages {
		isRelease := nameForm.MatchString(p.Name) && versionForm.MatchString(p.Version)
		if !isRelease || archiveName.MatchString(p.Version) {
			return fmt.Errorf("%.100q is not a name and a version", p.pin())
		}
		if !digestForm.MatchString(p.SHA256) {
			return fmt.Errorf("%s has no valid SHA-256", p.Name)
		}
	}
	return nil
}

func (l Lock) encode() ([]byte, error) {
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false) // for the < and > of requirements
	enc.SetIndent("", "  ")
	err := enc.Encode(l)
	return out.Bytes(), err
}

// Package finds a package by its canonical name.
func (l Lock) Package(name string) (Package, bool) {
	for _, p := range l.Packages {
		if p.Name == name {
			return p, true
		}
	}
	return Package{}, false
}

// Requirement returns what the owner asked of a package, or "" if it is there only because another needs it.
func (l Lock) Requirement(name string) string {
	for _, requirement := range l.Requirements {
		if nameIn(requirement) == name {
			return requirement
		}
	}
	return ""
}

func (p Package) pin() string { return p.Name + "==" + p.Version }

// hashedPin is the line of a requirements file that only this wheel satisfies.
func (p Package) hashedPin() string { return p.pin() + " --hash=sha256:" + p.SHA256 }
