// Package config reads and checks a host's configuration.
//
// A [Config] comes from [Load], or is filled in by a program and passed through [Config.Checked]. Either way it then
// has its defaults and is known to be consistent. A key that is not known is an error, and is never ignored. A fault
// matches [ErrInvalid], and names its file and line where it has them.
//
// The sources in a Config keep their ${VARIABLE} and ${secret:name} as written, and [Config.Resolve] returns copies
// with the values. No method changes a Config or its maps, so one may be shared between goroutines that only read it.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/bridge/policy"
	"github.com/drawbridge/drawbridge/sandbox"
)

const maxFileSize = 1 << 20

// ErrInvalid matches every fault in a configuration.
var ErrInvalid = errors.New("invalid config")

// A Config describes a host. The zero value has no servers and the default limits.
type Config struct {
	// State is the folder that holds the SQLite database, or a postgres:// URL. Empty means ".drawbridge".
	State string `yaml:"state,omitempty"`
	// Python is the path of an interpreter to use in place of the default.
	Python    string            `yaml:"python,omitempty"`
	Libraries sandbox.Libraries `yaml:"libraries,omitempty"`
	Threads   Threads           `yaml:"threads,omitempty"`

	// These are the sources of tools. No two have the same name.
	Servers    map[string]Server     `yaml:"servers,omitempty"`
	Gateways   map[string]Gateway    `yaml:"gateways,omitempty"`
	HTTP       map[string]HTTPSource `yaml:"http,omitempty"`
	OpenAPI    map[string]OpenAPI    `yaml:"openapi,omitempty"`
	CLI        map[string]CLISource  `yaml:"cli,omitempty"`
	Workspaces map[string]Workspace  `yaml:"workspaces,omitempty"`

	Knowledge Knowledge `yaml:"knowledge,omitempty"`
	// Embeddings is nil if search is by words alone.
	Embeddings *Embeddings `yaml:"embeddings,omitempty"`

	// Identities may be empty, or name only the issuer's. Scripts then run as the operator "agent", and the OS user
	// reviews.
	Identities map[string]Identity `yaml:"identities,omitempty"`
	Tenants    map[string]Tenant   `yaml:"tenants,omitempty"`
	// Policy has ordered rules on single calls.
	Policy []policy.Rule `yaml:"policy,omitempty"`

	Runs    Runs    `yaml:"runs,omitempty"`
	Secrets Secrets `yaml:"secrets,omitempty"`
	Audit   Audit   `yaml:"audit,omitempty"`
	Serve   Serve   `yaml:"serve,omitempty"`
	Limits  Limits  `yaml:"limits,omitempty"`
	// Profiles are named sets of limits. A zero field is as in Limits.
	Profiles  map[string]Limits `yaml:"profiles,omitempty"`
	LookAhead LookAhead         `yaml:"look_ahead,omitempty"`
	Review    Review            `yaml:"review,omitempty"`

	// Dir is where relative paths start. Empty means the working folder.
	Dir string `yaml:"-"`

	origin origin
	stamp  string
}

// LookAhead bounds the search for a script's later writes.
type LookAhead struct {
	// Enabled is true if nil.
	Enabled *bool `yaml:"enabled,omitempty"`
	// Rows and Reads are 5,000 if zero, and Time is 30 seconds.
	Rows  int           `yaml:"rows,omitempty"`
	Reads int           `yaml:"reads,omitempty"`
	Time  time.Duration `yaml:"time,omitempty"`
}

func (l *LookAhead) fill() {
	l.Enabled = cmp.Or(l.Enabled, new(true))
	l.Rows = cmp.Or(l.Rows, 5000)
	l.Reads = cmp.Or(l.Reads, 5000)
	l.Time = cmp.Or(l.Time, 30*time.Second)
}

// Load reads and checks a YAML file.
func Load(path string) (Config, error) {
	c := Config{Dir: filepath.Dir(path), origin: origin{file: path}, stamp: StampOf(path)}
	data, err := readFile(path, maxFileSize)
	if err != nil {
		return Config{}, err
	}
	if err := c.origin.decode(data, &c); err != nil {
		return Config{}, err
	}

	e := &expansion{origin: c.origin}
	c.State = e.expand("state", c.State)
	if err := e.fault(); err != nil {
		return Config{}, err
	}
	return c.Checked()
}

// File returns the path that the config was loaded from, or "".
func (c Config) File() string { return c.origin.file }

// Stamp returns what [StampOf] gave for the config's file just before it was read.
func (c Config) Stamp() string { return c.stamp }

// StampOf returns a text that changes when a file does.
func StampOf(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}

// readFile refuses a file of more than limit bytes.
func readFile(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, origin{file: path}.wrap(fs.ErrNotExist)
	}
	if err != nil {
		return nil, origin{}.wrap(err) // the error names the path
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	switch {
	case err != nil:
		return nil, origin{}.wrap(err)
	case len(data) > limit:
		return nil, origin{file: path}.errorAt(noLine, "the file is over %d MiB", limit>>20)
	}
	return data, nil
}

// Checked returns the config with its defaults filled in and its own paths absolute.
func (c Config) Checked() (Config, error) {
	dir, err := filepath.Abs(c.Dir)
	if err != nil {
		return c, err
	}
	c.Dir = dir
	// A folder is part of a command's destination, and must be the same by whichever link it is reached.
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		c.Dir = target
	}

	if err := c.fillState(); err != nil {
		return c, err
	}
	if err := c.fillAudit(); err != nil {
		return c, err
	}
	if c.Python != "" {
		c.Python = c.path(c.Python)
	}
	if err := c.Limits.fill(c.origin, "limits"); err != nil {
		return c, err
	}
	c.fillLibraries()
	c.fillSecrets()
	c.fillServe()
	c.fillReview()
	c.LookAhead.fill()
	c.Threads.fill()
	return c, c.check()
}

// fillLibraries makes a new list of folders, since the old one is shared with the config that was given.
func (c *Config) fillLibraries() {
	var folders []string
	for _, folder := range c.Libraries.Folders {
		folders = append(folders, c.path(folder))
	}
	c.Libraries.Folders = folders
}

// path makes a path absolute. A relative one starts at Dir, and one with ~/ at the home folder.
func (c Config) path(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.Dir, path)
}
