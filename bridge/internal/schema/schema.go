// Package schema validates arguments against a tool's JSON Schema, which is untrusted. It also describes
// schemas for agents: as signatures, shapes and examples.
//
// Validation is a courtesy to the agent and the reviewer, since the server checks
// again. So wherever a schema cannot be applied, the arguments pass.
//
// All work on a schema is bounded, and nothing that it refers to is loaded. Everything here is safe for concurrent
// use. The validations against one [Schema] take turns.
package schema

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	maxSize = 1 << 20
	// A small schema can need exponential work, so a validation has a budget of steps.
	baseSteps = 100_000
	maxTime   = 2 * time.Second
)

var errGaveUp = errors.New("the schema takes too long to apply")

// A Schema is safe for concurrent use. The nil Schema accepts everything.
type Schema struct {
	compiled *jsonschema.Schema

	// mu is held during a validation, whose budget is steps and deadline.
	mu       sync.Mutex
	steps    int
	deadline time.Time
}

// Compile prepares a schema for validation, and returns nil for an empty one. It loads nothing that the schema refers
// to, from a file or the network.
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

	compiled, err := compileAlone(text)
	if err != nil {
		return nil, err
	}
	s = &Schema{compiled: compiled}
	s.meter()
	if err := s.tryOut(); err != nil {
		return nil, err
	}
	return s, nil
}

// compileAlone compiles a schema with a loader that can load nothing.
func compileAlone(text []byte) (*jsonschema.Schema, error) {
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
	return compiler.Compile(location)
}

// meter makes every part of the schema count against a validation's budget. The library has no way to interrupt a
// validation, but it checks "format" early at every step, so each part gets a format that does the counting.
func (s *Schema) meter() {
	step := &jsonschema.Format{Validate: s.step}
	for _, part := range reachable(s.compiled) {
		// The standard metaschemas are shared by all schemas, and so must not be changed.
		isOwn := strings.HasPrefix(part.Location, "tool:")
		isMetaschema := !isOwn && strings.Contains(part.Location, "json-schema.org/")
		if !isMetaschema {
			part.Format = step
		}
	}
}

// tryOut refuses a schema that cannot be applied even to empty arguments.
func (s *Schema) tryOut() error {
	err := s.validate(map[string]any{}, 0)
	if errors.Is(err, errGaveUp) {
		return err
	}
	fault, isFault := errors.AsType[*jsonschema.ValidationError](err)
	if isFault && slices.ContainsFunc(leaves(fault), isCycle) {
		return errors.New("it refers to itself in a loop")
	}
	return nil
}

// step counts one step of a validation. Once the budget is spent it panics, and validate recovers.
func (s *Schema) step(any) error {
	s.steps--
	isLate := s.steps%256 == 0 && time.Now().After(s.deadline) // the clock is read only now and then
	if s.steps < 0 || isLate {
		panic(errGaveUp)
	}
	return nil
}

// reachable returns a schema and all the parts that it leads to, each once.
func reachable(root *jsonschema.Schema) []*jsonschema.Schema {
	var all []*jsonschema.Schema
	seen := map[*jsonschema.Schema]bool{nil: true}
	var add func(parts ...any)
	add = func(parts ...any) {
		for _, part := range parts {
			switch part := part.(type) {
			case *jsonschema.Schema:
				if !seen[part] {
					seen[part] = true
					all = append(all, part)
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

// validate applies the schema, with a budget that grows with the size of the value's text.
func (s *Schema) validate(value any, size int) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer func() {
		if recover() != nil {
			err = errGaveUp
		}
	}()
	s.steps = baseSteps + size
	s.deadline = time.Now().Add(maxTime)
	return s.compiled.Validate(value)
}
