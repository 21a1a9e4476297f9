package config

import (
	"cmp"
	"path"
	"time"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

// Threads bound what scripts keep between runs.
type Threads struct {
	// Variables is how long after its last script a thread keeps them. Zero means 24 hours.
	Variables time.Duration `yaml:"variables,omitempty"`
	// Retain is how long an unused thread is kept, with its files. Zero means for ever.
	Retain time.Duration `yaml:"retain,omitempty"`
	// These apply to each identity: 1,000 threads that hold anything, and 1 GiB, if zero.
	Count   int  `yaml:"count,omitempty"`
	Storage Size `yaml:"storage,omitempty"`
}

// A Workspace is a folder that scripts can read, and change with approval.
type Workspace struct {
	Path string `yaml:"path"`
	// Exclude has patterns for the names of files and folders that are out of reach. Nil means .git, .env and .env.*.
	Exclude    []string `yaml:"exclude,omitempty"`
	tool.Rules `yaml:",inline"`
}

func (c *Config) fillThreads() {
	t := &c.Threads
	t.Variables, t.Count, t.Storage = cmp.Or(t.Variables, 24*time.Hour), cmp.Or(t.Count, 1000), cmp.Or(t.Storage, 1<<30)
	var folders []string
	for _, folder := range c.Libraries.Folders {
		folders = append(folders, c.path(folder))
	}
	c.Libraries.Folders = folders
}

func (c Config) checkWorkspace(at string, w Workspace) error {
	if w.Path == "" {
		return c.origin.errorf(at, "path is required")
	}
	for _, pattern := range w.Exclude {
		if _, err := path.Match(pattern, ""); err != nil || pattern != path.Base(pattern) {
			return c.origin.errorf(at+".exclude", "%q is not a pattern for one name, such as node_modules or *.key", pattern)
		}
	}
	return checkEach(at+".tools", w.Tools, c.checkRule)
}

func (r *resolver) workspace(e *expansion, w Workspace) Workspace {
	w.Path = r.path(e.expand("path", "", w.Path))
	if e.destination = append(e.destination, w.Path); w.Exclude == nil {
		w.Exclude = []string{".git", ".env", ".env.*"}
	}
	return w
}
