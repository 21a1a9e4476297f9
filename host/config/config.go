// Package config reads and checks a host's configuration.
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
	"github.com/drawbridge/drawbridge/bridge/tool"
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
	CLI        map[string]CLISource  `yaml:"cli,omitempty"`
	Workspaces map[string]Workspace  `yaml:"workspaces,omitempty"`

	Knowledge Knowledge `yaml:"knowledge,omitempty"`
	// Embeddings is nil if search is by words alone.
	Embeddings *Embeddings `yaml:"embeddings,omitempty"`

	// Identities may be empty, or name only the issuer's. Scripts then run as the operator "agent", and the OS user reviews.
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

// An Identity is an agent or a person.
type Identity struct {
	Roles  []tool.Role `yaml:"roles,omitempty"`
	Tenant string      `yaml:"tenant,omitempty"`
	// Namespace is a label, such as a team or a stage, for the policy and the audit log.
	Namespace string `yaml:"namespace,omitempty"`
	// Manager, if set, limits who may decide this identity's actions to those above it.
	Manager string `yaml:"manager,omitempty"`
	// Servers names the sources that it may use; a Go source as "go:NAME". Nil means all.
	Servers []string `yaml:"servers,omitempty"`
	// Profile names its limits. Empty means the config's own.
	Profile string `yaml:"profile,omitempty"`
	// MaxServers caps the MCP servers that it connects to. CallsPerMinute takes the place of that limit. Zero means none.
	MaxServers     int `yaml:"max_servers,omitempty"`
	CallsPerMinute int `yaml:"calls_per_minute,omitempty"`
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

// Load reads and checks a YAML file.
func Load(path string) (Config, error) {
	c := Config{Dir: filepath.Dir(path), origin: origin{file: path}, stamp: StampOf(path)}
	data, err := readFile(path)
	if err != nil {
		return Config{}, err
	}
	if err := c.origin.decode(data, &c); err != nil {
		return Config{}, err
	}
	e := &expansion{origin: c.origin}
	c.State = e.expand("state", "", c.State)
	if err := e.fault(); err != nil {
		return Config{}, err
	}
	return c.Checked()
}

// File returns the path that the config was loaded from, or "".
func (c Config) File() string { return c.origin.file }

// Stamp is what [StampOf] gave for that file just before it was read.
func (c Config) Stamp() string { return c.stamp }

// StampOf returns a text that changes when a file does.
func StampOf(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}

func readFile(path string) ([]byte, error) { return readUpTo(path, maxFileSize) }

func readUpTo(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, origin{file: path}.errorAt(0, "%w", fs.ErrNotExist)
	} else if err != nil {
		return nil, origin{}.errorAt(0, "%w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	switch {
	case err != nil:
		return nil, origin{}.errorAt(0, "%w", err)
	case len(data) > limit:
		return nil, origin{file: path}.errorAt(0, "the file is over %d MiB", limit>>20)
	}
	return data, nil
}

// Checked returns the config with its defaults filled in and its own paths absolute.
func (c Config) Checked() (_ Config, err error) {
	if c.Dir, err = filepath.Abs(c.Dir); err != nil {
		return c, err
	}
	// A folder is part of a command's destination, and must be the same by whichever link it is reached.
	if dir, err := filepath.EvalSymlinks(c.Dir); err == nil {
		c.Dir = dir
	}
	if err := c.fillState(); err != nil {
		return c, err
	}
	if c.Python != "" {
		c.Python = c.path(c.Python)
	}
	if err := c.Limits.fill(c.origin, "limits"); err != nil {
		return c, err
	}
	ahead := c.LookAhead
	c.LookAhead = LookAhead{cmp.Or(ahead.Enabled, new(true)), cmp.Or(ahead.Rows, 5000), cmp.Or(ahead.Reads, 5000), cmp.Or(ahead.Time, 30*time.Second)}
	c.fillOrganisation()
	c.fillReview()
	c.fillThreads()
	return c, c.check()
}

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
