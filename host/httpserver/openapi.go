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

var notWord = regexp.MustCompile(`\W+`)

// describe makes an OpenAPI 3.1 document from the table of routes, and the Go types that they take and give.
func (s *Server) describe() (_ any, err error) {
	schemaOf := func(t reflect.Type) *jsonschema.Schema {
		schema, schemaErr := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{reflect.TypeFor[json.RawMessage](): {}}})
		err = errors.Join(err, schemaErr)
		return cmp.Or(schema, &jsonschema.Schema{})
	}
	content := func(t reflect.Type) object { return object{"application/json": object{"schema": schemaOf(t)}} }
	paths := map[string]object{}
	for _, r := range s.programRoutes() {
		method, path := cmp.Or(r.Method, http.MethodPost), strings.Replace(r.Path, "...}", "}", 1)
		success, parameters := object{"description": "Success"}, []object{}
		operation := object{"summary": r.Summary, "operationId": strings.Trim(notWord.ReplaceAllString(strings.ToLower(method)+path, "_"), "_"),
			"responses": object{"200": success, "default": object{"$ref": "#/components/responses/Problem"}}}
		if r.Public {
			operation["security"] = []any{}
		} else {
			operation["description"] = fmt.Sprintf("Takes one of the roles %v.", r.Roles)
		}
		if r.out != nil {
			success["content"] = content(r.out)
		} else if r.media != "" {
			success["content"] = object{r.media: object{}}
		}
		for _, name := range []string{"id", "path"} {
			if !strings.Contains(path, "{"+name+"}") {
				continue
			}
			parameters = append(parameters, object{"name": name, "in": "path", "required": true, "schema": object{"type": "string"}})
		}
		switch {
		case method == http.MethodPut:
			operation["requestBody"] = object{"required": true, "content": object{anyBytes: object{}}}
		case r.in == nil || r.in.NumField() == 0:
		case method == http.MethodPost:
			operation["requestBody"] = object{"required": true, "content": content(r.in)}
		default:
			query := schemaOf(r.in)
			for _, name := range slices.Sorted(maps.Keys(query.Properties)) {
				parameters = append(parameters, object{"name": name, "in": "query", "required": slices.Contains(query.Required, name), "schema": query.Properties[name]})
			}
		}
		if operation["parameters"] = parameters; paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(method)] = operation
	}
	document := object{"openapi": "3.1.0", "info": object{"title": "Drawbridge", "version": "1"}, "paths": paths, "security": []any{object{"bearer": []any{}}},
		"components": object{
			"securitySchemes": object{"bearer": object{"type": "http", "scheme": "bearer"}},
			"responses":       object{"Problem": object{"description": "An error", "content": content(reflect.TypeFor[Problem]())}},
		}}
	return document, err
}
