// Package config reads and checks a host's configuration.
package config

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

const maxFileSize = 1 << 20

// ErrInvalid matches every fault in a configuration.
var ErrInvalid = errors.New("invalid config")

// A Config describes a host. The zero value has no servers and the default limits.
type Config struct {
	// State is the folder that holds the database. Empty means ".drawbridge".
	State string `yaml:"state,omitempty"`
	// Python is the path of an interpreter to use in place of the default.
	Python  string            `yaml:"python,omitempty"`
	Servers map[string]Server `yaml:"servers,omitempty"`
	// Identities may be empty. Scripts then run as the operator "agent", and the OS user reviews.
	Identities map[string]Identity `yaml:"identities,omitempty"`
	Limits     Limits              `yaml:"limits,omitempty"`
	LookAhead  LookAhead           `yaml:"look_ahead,omitempty"`

	// Dir is where relative paths start. Empty means the working folder.
	Dir string `yaml:"-"`

	origin origin
}

// A Server is an upstream MCP server, reached by Command or by URL.
type Server struct {
	Command string            `yaml:"command,omitempty"`
	Args    []string          `yaml:"args,omitempty"`
	Env     map[string]string `yaml:"env,omitempty"`
	// Dir is the command's working folder. Empty means the config's.
	Dir string `yaml:"cwd,omitempty"`

	URL     string            `yaml:"url,omitempty"`
	Headers map[string]string `yaml:"headers,omitempty"`

	// StartTimeout bounds connecting and listing tools. Zero means 30 seconds.
	StartTimeout time.Duration `yaml:"start_timeout,omitempty"`
	tool.Rules   `yaml:",inline"`
}

// An Identity is an agent or a person.
type Identity struct {
	Roles  []tool.Role `yaml:"roles,omitempty"`
	Tenant string      `yaml:"tenant,omitempty"`
	// Manager, if set, limits who may decide this identity's actions to those above it.
	Manager string `yaml:"manager,omitempty"`
	// Servers names those that it may use. Nil means all.
	Servers []string `yaml:"servers,omitempty"`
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
	data, err := readFile(path)
	if err != nil {
		return Config{}, err
	}
	c := Config{Dir: filepath.Dir(path), origin: origin{file: path}}
	if err := c.origin.decode(data, &c); err != nil {
		return Config{}, err
	}
	return c.Checked()
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, origin{file: path}.errorAt(0, "%w", fs.ErrNotExist)
	} else if err != nil {
		return nil, origin{}.errorAt(0, "%w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	switch {
	case err != nil:
		return nil, origin{}.errorAt(0, "%w", err)
	case len(data) > maxFileSize:
		return nil, origin{file: path}.errorAt(0, "the file is over 1 MiB")
	}
	return data, nil
}

// Checked returns the config with its defaults filled in and its own paths absolute.
func (c Config) Checked() (_ Config, err error) {
	if c.Dir, err = filepath.Abs(c.Dir); err != nil {
		return c, err
	}
	if strings.Contains(c.State, "://") {
		return c, c.origin.errorf("state", "must be a folder; this release stores its state in SQLite only")
	}
	c.State = c.path(cmp.Or(c.State, ".drawbridge"))
	if c.Python != "" {
		c.Python = c.path(c.Python)
	}
	if err := c.Limits.fill(c.origin); err != nil {
		return c, err
	}
	ahead := c.LookAhead
	c.LookAhead = LookAhead{cmp.Or(ahead.Enabled, new(true)), cmp.Or(ahead.Rows, 5000), cmp.Or(ahead.Reads, 5000), cmp.Or(ahead.Time, 30*time.Second)}
	for _, name := range slices.Sorted(maps.Keys(c.Servers)) {
		if err := c.checkServer(name); err != nil {
			return c, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Identities)) {
		if err := c.checkIdentity(name); err != nil {
			return c, err
		}
	}
	return c, nil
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
