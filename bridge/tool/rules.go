package tool

import (
	"cmp"
	"time"
)

// Rules are what the owner says of one source. The zero value offers every tool, gated.
type Rules struct {
	// TrustAnnotations lets the source's own read-only hint make a tool direct.
	TrustAnnotations bool `yaml:"trust_annotations,omitempty"`
	// Allow, if not nil, offers only the tools that match. Deny hides and refuses
	// those that match, and wins. In a pattern, * stands for any text.
	Allow []string `yaml:"allow,omitempty"`
	Deny  []string `yaml:"deny,omitempty"`
	// CallTimeout is for the tools that have none of their own.
	CallTimeout time.Duration `yaml:"call_timeout,omitempty"`
	// Tools holds rules for single tools, by the source's own names.
	Tools map[string]Rule `yaml:"tools,omitempty"`
	// Unreviewed has patterns for the full names of the tools that a policy's rule may allow, which are therefore
	// pinned. The bridge sets it from its policy.
	Unreviewed []string `yaml:"-"`
}

// For returns the rule for a tool, by the source's own name for it.
func (r Rules) For(name string) Rule {
	rule := r.Tools[name]
	rule.CallTimeout = cmp.Or(rule.CallTimeout, r.CallTimeout)
	return rule
}

// A Rule is what the owner says of one tool.
type Rule struct {
	Class Class `yaml:"class,omitempty"`
	// KeepPatterns turns off redaction of credential shapes in this tool's
	// results. Configured secrets are still redacted.
	KeepPatterns bool `yaml:"keep_patterns,omitempty"`
	// CallsPerMinute limits each tenant's calls to the tool. Zero means no limit.
	CallsPerMinute int `yaml:"calls_per_minute,omitempty"`
	// CallTimeout, unless it is zero, takes the place of the call_timeout limit.
	CallTimeout time.Duration `yaml:"call_timeout,omitempty"`
	// Idempotent declares that the tool acts once for each effect key. Only then
	// is a row sent again when its outcome is unknown.
	Idempotent *KeyPlace `yaml:"idempotent,omitempty"`
	// Queryable declares how to find out whether a call took effect.
	Queryable *Query `yaml:"queryable,omitempty"`
	// Before declares how to read what a call would change, for its reviewer.
	Before *Before `yaml:"before,omitempty"`
}

// A Before is a call to a direct tool that gives the record which a write is about.
type Before struct {
	// Tool is the name of a tool of the same source.
	Tool string `yaml:"tool"`
	// Arguments are strings. "$arguments.a.b" stands for that value in the write's arguments.
	Arguments map[string]string `yaml:"arguments,omitempty"`
}

// A KeyPlace says where a call carries its effect key. At most one field is set.
type KeyPlace struct {
	Argument string `yaml:"argument,omitempty"`
	Meta     string `yaml:"meta,omitempty"`
}

// A Query is a call to a direct tool that tells whether a write took effect.
type Query struct {
	// KeyPlace is for the write, and may be empty.
	KeyPlace `yaml:",inline"`
	// Tool is the name of a tool of the same source.
	Tool string `yaml:"tool"`
	// Arguments are strings. "$key" stands for the effect key, and
	// "$arguments.a.b" for that value in the write's arguments.
	Arguments map[string]string `yaml:"arguments,omitempty"`
	// Happened is the dotted path of a boolean in the query's result.
	Happened string `yaml:"happened"`
	// Result is the dotted path of the value that the write's call then returns. If empty, it returns None.
	Result string `yaml:"result,omitempty"`
	// After is how long a write may still land once its answer is lost. A "no" is
	// believed only after it. Zero means 10 seconds.
	After time.Duration `yaml:"after,omitempty"`
}

// Key returns where the tool's calls carry their effect key.
func (r Rule) Key() KeyPlace {
	switch {
	case r.Idempotent != nil:
		return *r.Idempotent
	case r.Queryable != nil:
		return r.Queryable.KeyPlace
	}
	return KeyPlace{}
}

func (p KeyPlace) String() string {
	switch {
	case p.Argument != "":
		return "argument " + p.Argument
	case p.Meta != "":
		return "_meta " + p.Meta
	}
	return ""
}
