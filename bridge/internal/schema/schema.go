// Package schema validates arguments against a tool's JSON Schema, which is untrusted.
//
// Validation is a courtesy to the agent and the reviewer, since the server checks
// again. So wherever a schema cannot be applied, the arguments pass.
package schema

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

const (
	maxSize   = 1 << 20
	maxFaults = 5
	// A small schema can need exponential work, so a validation has a budget of steps.
	baseSteps = 100_000
	maxTime   = 2 * time.Second
)

var errGaveUp = errors.New("the schema takes too long to apply")

// A Schema is safe for concurrent use. The nil Schema accepts everything.
type Schema struct {
	mu       sync.Mutex
	compiled *jsonschema.Schema
	steps    int
	deadline time.Time
}

// Compile loads nothing that the schema refers to, from a file or the network.
func Compile(text []byte) (s *Schema, err error) {
	defer func() {
		if r := recover(); r != nil {
			s, err = nil, fmt.Errorf("%v", r)
		}
	}()
	if len(text) == 0 {
		return nil, nil
	}
	if len(text) > maxSize {
		return nil, errors.New("it is over 1 MiB")
	}
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	admitNulls(doc)
	const location = "tool:///input"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	compiler.UseRegexpEngine(new(patternBudget).engine)
	if err := compiler.AddResource(location, doc); err != nil {
		return nil, err
	}
	s = &Schema{}
	if s.compiled, err = compiler.Compile(location); err != nil {
		return nil, err
	}
	// The library has no way to interrupt it, but it checks "format" early at every step.
	step := &jsonschema.Format{Validate: s.step}
	for _, part := range reachable(s.compiled) {
		if !strings.HasPrefix(part.Location, "tool:") && strings.Contains(part.Location, "json-schema.org/") {
			continue // the standard metaschemas are shared
		}
		part.Format = step
	}
	if err := s.validate(map[string]any{}, 0); errors.Is(err, errGaveUp) {
		return nil, err
	} else if fault, ok := errors.AsType[*jsonschema.ValidationError](err); ok && slices.ContainsFunc(leaves(fault), isCycle) {
		return nil, errors.New("it refers to itself in a loop")
	}
	return s, nil
}

func (s *Schema) step(any) error {
	if s.steps--; s.steps < 0 || s.steps%256 == 0 && time.Now().After(s.deadline) {
		panic(errGaveUp)
	}
	return nil
}

// anyText stands for a pattern that is too large, or that Go cannot compile, such as one with lookahead.
type anyText string

func (anyText) MatchString(string) bool { return true }
func (p anyText) String() string        { return string(p) }

// A patternBudget counts the instructions of one schema's patterns. A few bytes such as (…){1000} can make millions.
type patternBudget int

const maxInstructions = 50_000

// compile returns nil for a pattern that is wrong, or that would go over the budget.
func (b *patternBudget) compile(pattern string) *regexp.Regexp {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil || int(*b)+instructions(parsed) > maxInstructions {
		return nil
	}
	*b += patternBudget(instructions(parsed))
	compiled, _ := regexp.Compile(pattern) // it has parsed
	return compiled
}

func instructions(re *syntax.Regexp) int {
	n := 1
	if re.Op == syntax.OpLiteral {
		n = len(re.Rune)
	}
	for _, part := range re.Sub {
		n += instructions(part)
	}
	return n * max(re.Min, re.Max, 1)
}

func (b *patternBudget) engine(pattern string) (jsonschema.Regexp, error) {
	if compiled := b.compile(pattern); compiled != nil {
		return compiled, nil
	}
	return anyText(pattern), nil
}

func reachable(root *jsonschema.Schema) []*jsonschema.Schema {
	var all []*jsonschema.Schema
	seen := map[*jsonschema.Schema]bool{nil: true}
	var add func(parts ...any)
	add = func(parts ...any) {
		for _, part := range parts {
			switch part := part.(type) {
			case *jsonschema.Schema:
				if !seen[part] {
					seen[part], all = true, append(all, part)
				}
			case []*jsonschema.Schema:
				for _, item := range part {
					add(item)
				}
			case map[string]*jsonschema.Schema:
				for _, item := range part {
					add(item)
				}
			}
		}
	}
	add(root)
	for i := 0; i < len(all); i++ {
		s := all[i]
		add(s.Ref, s.RecursiveRef, s.Not, s.AllOf, s.AnyOf, s.OneOf, s.If, s.Then, s.Else, s.PropertyNames,
			s.Properties, s.AdditionalProperties, s.DependentSchemas, s.UnevaluatedProperties, s.Contains,
			s.Items, s.AdditionalItems, s.PrefixItems, s.Items2020, s.UnevaluatedItems)
		if s.DynamicRef != nil {
			add(s.DynamicRef.Ref)
		}
		for _, part := range s.PatternProperties {
			add(part)
		}
		for _, part := range s.Dependencies {
			add(part)
		}
	}
	return all
}

func (s *Schema) validate(value any, size int) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer func() {
		if recover() != nil {
			err = errGaveUp
		}
	}()
	s.steps, s.deadline = baseSteps+size, time.Now().Add(maxTime)
	return s.compiled.Validate(value)
}

var english = message.NewPrinter(language.English)

// Faults says what is wrong with arguments, or returns "". The JSON Pointers in
// unknown are places whose values are still to come; they are given the benefit of the doubt.
func (s *Schema) Faults(arguments []byte, unknown []string) string {
	if s == nil {
		return ""
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(arguments))
	if err != nil {
		return err.Error()
	}
	root, ok := errors.AsType[*jsonschema.ValidationError](s.validate(value, len(arguments)))
	if !ok {
		return ""
	}
	doubtful := func(e *jsonschema.ValidationError) bool {
		at := pointer(e.InstanceLocation)
		_, compares := e.ErrorKind.(*kind.UniqueItems)
		return isCycle(e) || slices.ContainsFunc(unknown, func(p string) bool { return p == at || compares && strings.HasPrefix(p, at+"/") })
	}
	var faults []string
	for _, cause := range root.Causes {
		found := leaves(cause)
		if slices.ContainsFunc(found, doubtful) {
			continue
		}
		for _, leaf := range found[:min(len(found), 100)] {
			fault := leaf.ErrorKind.LocalizedString(english)
			if at := pointer(leaf.InstanceLocation); at != "" {
				fault = "at " + at + ": " + fault
			}
			faults = append(faults, fault)
		}
	}
	slices.Sort(faults)
	if faults = slices.Compact(faults); len(faults) > maxFaults {
		faults = append(faults[:maxFaults], "and more")
	}
	return strings.Join(faults, "; ")
}

func isCycle(e *jsonschema.ValidationError) bool {
	_, ok := e.ErrorKind.(*kind.RefCycle)
	return ok
}

func leaves(e *jsonschema.ValidationError) (found []*jsonschema.ValidationError) {
	if len(e.Causes) == 0 {
		return append(found, e)
	}
	for _, cause := range e.Causes {
		found = append(found, leaves(cause)...)
	}
	return found
}

var escapePointer = strings.NewReplacer("~", "~0", "/", "~1")

func pointer(location []string) string {
	var p strings.Builder
	for _, step := range location {
		p.WriteString("/" + escapePointer.Replace(step))
	}
	return p.String()
}
