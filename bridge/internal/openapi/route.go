package openapi

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/drawbridge/drawbridge/bridge/internal/redact"
)

// routeKeyword is where a tool's input schema has its route.
const routeKeyword = "x-request"

// The places that a parameter can go to.
const (
	inPath   = "path"
	inQuery  = "query"
	inHeader = "header"
)

// A route is all that goes into a tool's requests, besides the arguments and the owner's config.
//
// It is a part of the tool's input schema, and a call reads it from the schema that its arguments were checked against.
// So pins and approvals cover it, and a description that has changed since the check cannot change the request.
// A change to this format voids the approvals and the pins of every such tool.
type route struct {
	Method     string      `json:"method"`
	Path       string      `json:"path"`
	Parameters []parameter `json:"parameters,omitempty"`
	Body       *body       `json:"body,omitempty"`
	// Accept is the type of reply to ask for, unless that is plain JSON.
	Accept string `json:"accept,omitempty"`
}

// A parameter says where one argument goes.
type parameter struct {
	Name string `json:"name"`
	In   string `json:"in"`
	// Alias is the argument's name, if another argument has the parameter's.
	Alias string `json:"argument,omitempty"`
	encoding
}

func (p parameter) argument() string { return cmp.Or(p.Alias, p.Name) }

// An encoding says how a value is written. Style and Explode are as in OpenAPI.
type encoding struct {
	Style   string `json:"style"`
	Explode bool   `json:"explode,omitempty"`
	// JSON says that the value is first made into one JSON text.
	JSON bool `json:"json,omitempty"`
}

// A body says how the argument of that name is sent.
type body struct {
	Type     string `json:"type"`
	Format   string `json:"format"`
	Required bool   `json:"required,omitempty"`
	// Fields has those of a form that have an encoding of their own.
	Fields map[string]encoding `json:"fields,omitempty"`
}

// routeIn returns the route that an input schema has.
func routeIn(inputSchema json.RawMessage) (r route, _ error) {
	var keywords map[string]json.RawMessage
	if json.Unmarshal(inputSchema, &keywords) != nil || json.Unmarshal(keywords[routeKeyword], &r) != nil {
		return r, errors.New("its definition does not say what request to send")
	}
	if redact.Marked(keywords[routeKeyword]) {
		return r, errors.New("its path or one of its names holds a configured secret, which has been redacted; " +
			"the owner must change that secret, or take it out of the description")
	}
	return r, nil
}
