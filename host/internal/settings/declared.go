package settings

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/source"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/config"
)

// A Function is a tool written in Go. Scripts call it as "go:<Source>:<Name>", through the same gate as any other.
type Function struct {
	Source, Name string
	// Declaration describes it. Unless that gives it a class, it is gated.
	config.Declaration
	// Version, if it changes, voids the approvals that were given before.
	Version string
	Call    source.Func
}

// CheckFunctions returns an error for the first function that cannot be mounted.
func CheckFunctions(functions []Function) error {
	isJSON := func(schema config.Schema) bool { return schema == nil || json.Valid(schema) }
	for i, f := range functions {
		sameName := func(other Function) bool { return other.Source == f.Source && other.Name == f.Name }
		hasSource := f.Source != "" && !strings.Contains(f.Source, ":")
		hasOwnName := f.Name != "" && !slices.ContainsFunc(functions[:i], sameName)
		hasKnownClass := f.Class == "" || slices.Contains(f.Class.Choices(), string(f.Class))
		hasSchemas := isJSON(f.InputSchema) && isJSON(f.OutputSchema)
		canTakeKey := f.Key().Meta == ""
		if hasSource && hasOwnName && f.Call != nil && hasKnownClass && hasSchemas && canTakeKey {
			continue
		}
		return actions.Errorf(actions.ErrInvalid, `the function go:%s:%s needs a Source without ":", a Name of its own, `+
			`a Call, schemas that are JSON, a known class if any, and any effect key in an argument`, f.Source, f.Name)
	}
	return nil
}

// A declaredSource is one whose tools the owner has written: HTTP endpoints, programs or Go functions.
type declaredSource struct {
	mount bridge.Mount
	tools []source.Tool
}

func (d *declaredSource) add(name string, rule tool.Rule, declared source.Tool) {
	d.mount.Rules.Tools[name] = rule
	d.tools = append(d.tools, declared)
}

// declaredSources returns each by its path, such as http.billing.
func (b builder) declaredSources(functions []Function) map[string]*declaredSource {
	sources := map[string]*declaredSource{}
	sourceOf := func(kind, name string) *declaredSource {
		path := kind + "." + name
		if sources[path] == nil {
			sources[path] = &declaredSource{mount: bridge.Mount{
				Kind:        kind,
				Name:        name,
				Declared:    true,
				Destination: b.resolved.Destinations[path],
				Rules:       tool.Rules{Tools: map[string]tool.Rule{}},
			}}
		}
		return sources[path]
	}

	for sourceName, endpoints := range b.resolved.HTTP {
		path := "http." + sourceName
		client := b.client(path, endpoints.Access)
		for name, t := range endpoints.Tools {
			definition := define(name, t.Declaration, b.resolved.Destinations[path+".tools."+name])
			t.CallTimeout = cmp.Or(t.CallTimeout, endpoints.CallTimeout)
			sourceOf("http", sourceName).add(name, t.Rule, source.HTTP(definition, client, t.URL, b.maxResult))
		}
	}
	for sourceName, programs := range b.resolved.CLI {
		for name, t := range programs.Tools {
			definition := define(name, t.Declaration, b.resolved.Destinations["cli."+sourceName+".tools."+name])
			command := source.Command(definition, t.Command, programs.Dir, programs.Env, b.maxResult)
			t.CallTimeout = cmp.Or(t.CallTimeout, programs.CallTimeout)
			sourceOf("cli", sourceName).add(name, t.Rule, command)
		}
	}
	for _, f := range functions {
		definition := define(f.Name, f.Declaration, f.Version)
		sourceOf("go", f.Source).add(f.Name, f.Rule, source.Function(definition, f.Call))
	}
	return sources
}

func define(name string, declaration config.Declaration, destination string) tool.Definition {
	return tool.Definition{
		Name:         name,
		Description:  declaration.Description,
		InputSchema:  json.RawMessage(declaration.InputSchema),
		OutputSchema: json.RawMessage(declaration.OutputSchema),
		Destination:  destination,
	}
}
