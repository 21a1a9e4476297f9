// Package knowledge is what an owner adds for agents to find: notes on tools, documents and skills.
// All of it is text. None of it changes what a caller may do.
//
// A [Base] is filled by one goroutine, and only read once the bridge has it.
package knowledge

// An Overlay adds to the document of a tool, or is a document of its own.
type Overlay struct {
	// Tool is the full name of the tool. If it is empty, ID names the document.
	Tool  string `yaml:"tool,omitempty"`
	ID    string `yaml:"id,omitempty"`
	Title string `yaml:"title,omitempty"`
	Notes string `yaml:"notes,omitempty"`
	// Queries are searches that should find it.
	Queries []string `yaml:"queries,omitempty"`
	// Snippets are Python to show.
	Snippets []string `yaml:"snippets,omitempty"`
	// Tenants, if not nil, are the only ones that see it.
	Tenants []string `yaml:"tenants,omitempty"`
}

// A Skill is a folder with a SKILL.md.
type Skill struct {
	Name, Description string
	// Tenant, if set, is the only one that sees it.
	Tenant string
	// Version is the author's, if they gave one. Digest is the SHA-256 of every file's name and hash.
	Version, Digest string
	// Body is SKILL.md without its front matter.
	Body string
	// Files has the folder's other text files, by slash-separated path.
	Files map[string]string
}

// A Base is all of an owner's knowledge.
type Base struct {
	Overlays []Overlay
	Skills   []Skill
	// Warnings name the skills that could not be read.
	Warnings []string
}
