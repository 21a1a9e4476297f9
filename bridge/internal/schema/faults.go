package schema

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

const (
	// maxFaults is how many faults a message names.
	maxFaults = 5
	// maxLeaves is how many of the causes of one fault are looked at.
	maxLeaves = 100
)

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

	isDoubtful := func(e *jsonschema.ValidationError) bool { return isCycle(e) || dependsOnAny(e, unknown) }
	var faults []string
	for _, cause := range root.Causes {
		found := leaves(cause)
		if slices.ContainsFunc(found, isDoubtful) {
			continue
		}
		for _, leaf := range found[:min(len(found), maxLeaves)] {
			faults = append(faults, describeFault(leaf))
		}
	}

	slices.Sort(faults)
	faults = slices.Compact(faults)
	if len(faults) > maxFaults {
		faults = append(faults[:maxFaults], "and more")
	}
	return strings.Join(faults, "; ")
}

// dependsOnAny reports whether a fault is about one of the places, or compares the items of a list that has one.
func dependsOnAny(e *jsonschema.ValidationError, places []string) bool {
	at := pointer(e.InstanceLocation)
	_, comparesItems := e.ErrorKind.(*kind.UniqueItems)
	return slices.ContainsFunc(places, func(place string) bool {
		return place == at || comparesItems && strings.HasPrefix(place, at+"/")
	})
}

func describeFault(e *jsonschema.ValidationError) string {
	fault := e.ErrorKind.LocalizedString(english)
	if at := pointer(e.InstanceLocation); at != "" {
		return "at " + at + ": " + fault
	}
	return fault
}

func isCycle(e *jsonschema.ValidationError) bool {
	_, ok := e.ErrorKind.(*kind.RefCycle)
	return ok
}

// leaves returns the causes of a fault that have no causes of their own.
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

// pointer returns the JSON Pointer to a location.
func pointer(location []string) string {
	var p strings.Builder
	for _, step := range location {
		p.WriteString("/" + escapePointer.Replace(step))
	}
	return p.String()
}
