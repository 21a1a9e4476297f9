package httpserver

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

type object = map[string]any

// describe makes an OpenAPI 3.1 document from the list of routes, and the Go types that they take and give.
func (s *Server) describe() (any, error) {
	var d describer
	paths := map[string]object{}
	for _, route := range s.programRoutes() {
		method := cmp.Or(route.Method, http.MethodPost)
		path := strings.Replace(route.Path, "...}", "}", 1)
		if paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(method)] = d.operation(route, method, path)
	}
	problem := object{"description": "An error", "content": d.content(reflect.TypeFor[Problem]())}
	document := object{
		"openapi":  "3.1.0",
		"info":     object{"title": "Drawbridge", "version": "1"},
		"paths":    paths,
		"security": []any{object{"bearer": []any{}}},
		"components": object{
			"securitySchemes": object{"bearer": object{"type": "http", "scheme": "bearer"}},
			"responses":       object{"Problem": problem},
		},
	}
	return document, d.err
}

// A describer collects the errors of the types that have no schema.
type describer struct{ err error }

func (d *describer) schema(t reflect.Type) *jsonschema.Schema {
	anyJSON := map[reflect.Type]*jsonschema.Schema{reflect.TypeFor[json.RawMessage](): {}}
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: anyJSON})
	d.err = errors.Join(d.err, err)
	return cmp.Or(schema, &jsonschema.Schema{})
}

func (d *describer) content(t reflect.Type) object {
	return object{"application/json": object{"schema": d.schema(t)}}
}

var notWord = regexp.MustCompile(`\W+`)

func (d *describer) operation(route Route, method, path string) object {
	parameters := pathParameters(path)
	operation := object{
		"summary":     route.Summary,
		"operationId": strings.Trim(notWord.ReplaceAllString(strings.ToLower(method)+path, "_"), "_"),
		"responses":   object{"200": d.success(route), "default": object{"$ref": "#/components/responses/Problem"}},
	}
	if route.Public {
		operation["security"] = []any{}
	} else {
		operation["description"] = fmt.Sprintf("Takes one of the roles %v.", route.Roles)
	}

	hasInput := route.in != nil && route.in.NumField() > 0
	switch {
	case method == http.MethodPut:
		operation["requestBody"] = object{"required": true, "content": object{anyBytes: object{}}}
	case hasInput && method == http.MethodPost:
		operation["requestBody"] = object{"required": true, "content": d.content(route.in)}
	case hasInput:
		parameters = append(parameters, d.queryParameters(route.in)...)
	}
	operation["parameters"] = parameters
	return operation
}

func (d *describer) success(route Route) object {
	success := object{"description": "Success"}
	switch {
	case route.out != nil:
		success["content"] = d.content(route.out)
	case route.media != "":
		success["content"] = object{route.media: object{}}
	}
	return success
}

func pathParameters(path string) []object {
	parameters := []object{}
	for _, name := range []string{"id", "path"} {
		if strings.Contains(path, "{"+name+"}") {
			parameter := object{"name": name, "in": "path", "required": true, "schema": object{"type": "string"}}
			parameters = append(parameters, parameter)
		}
	}
	return parameters
}

func (d *describer) queryParameters(in reflect.Type) (parameters []object) {
	query := d.schema(in)
	for _, name := range slices.Sorted(maps.Keys(query.Properties)) {
		parameters = append(parameters, object{
			"name":     name,
			"in":       "query",
			"required": slices.Contains(query.Required, name),
			"schema":   query.Properties[name],
		})
	}
	return parameters
}
