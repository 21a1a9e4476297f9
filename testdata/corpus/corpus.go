// Package corpus has model-written scripts, the MCP servers that they call, and a way to run them on plain CPython.
package corpus

import (
	"embed"
	"io/fs"
	"path"
	"slices"
	"strings"
)

//go:embed tuning/*.py held_out/*.py
var sources embed.FS

var serverNames = []string{"files", "memory", "office"}

// A Script is one task's Python. Its name is that of its file, without the folder or the extension.
type Script struct {
	Name, Code string
	HeldOut    bool
}

// Scripts returns the whole corpus, sorted by name.
func Scripts() []Script {
	files, err := fs.Glob(sources, "*/*.py")
	if err != nil {
		panic(err)
	}
	var scripts []Script
	for _, file := range files {
		code, err := sources.ReadFile(file)
		if err != nil {
			panic(err)
		}
		scripts = append(scripts, Script{
			Name:    strings.TrimSuffix(path.Base(file), ".py"),
			Code:    string(code),
			HeldOut: path.Dir(file) == "held_out",
		})
	}
	slices.SortFunc(scripts, func(a, b Script) int { return strings.Compare(a.Name, b.Name) })
	return scripts
}

// Servers returns those of files, memory and office whose tools the script names, in that order.
func (s Script) Servers() []string {
	var named []string
	for _, name := range serverNames {
		short := strings.Contains(s.Code, `"`+name+":")
		withKind := strings.Contains(s.Code, ":"+name+":")
		if short || withKind {
			named = append(named, name)
		}
	}
	return named
}
