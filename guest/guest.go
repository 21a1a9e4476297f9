// Package guest holds the Python that runs inside the sandbox, and the frames
// that it and the host exchange.
//
// The guest is untrusted. A script can rewrite any of this Python or forge any
// frame, so nothing here is a check: every check is on the host.
//
// A [Reader] belongs to one guest's goroutine. All else is safe for concurrent use.
package guest

import (
	"embed"
	"io/fs"
)

//go:embed python/drawbridge/*.py
var files embed.FS

// Boot is the program that prepares an interpreter for its start image. It
// expects [Runtime] on the module search path, and two arguments: the names of the
// packages in /packages, and those of modules to import, each separated by spaces.
const Boot = "import drawbridge._boot as b; b.boot()"

// Runtime returns the folder that holds the Python package "drawbridge".
func Runtime() fs.FS {
	sub, err := fs.Sub(files, "python")
	if err != nil {
		panic(err) // only for an invalid literal above
	}
	return sub
}
