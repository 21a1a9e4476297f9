package openapi

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/drawbridge/drawbridge/bridge/internal/schema"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

func nothingIsSet(_, _ string) bool { return false }

// describing returns a description with the given paths, which may be followed by components.
func describing(paths string) string { return "openapi: 3.0.3\npaths:\n" + paths }

func mustLoad(t testing.TB, description string) *toolset {
	t.Helper()
	set, err := toolsOf(t.Context(), []byte(description), nothingIsSet)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func (s *toolset) names() (names []string) {
	for _, definition := range s.tools {
		names = append(names, definition.Name)
	}
	return names
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func contains(t testing.TB, text any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if got := fmt.Sprint(text); !strings.Contains(got, part) {
			t.Errorf("%q is not in: %.2000s", part, got)
		}
	}
}

// faults returns what a tool's schema has against some arguments.
func faults(t testing.TB, definition tool.Definition, arguments string) string {
	t.Helper()
	compiled, err := schema.Compile(definition.InputSchema)
	if err != nil {
		t.Fatalf("%v: %.2000s", err, definition.InputSchema)
	}
	return compiled.Faults([]byte(arguments), nil)
}

func TestADescriptionReadsTheSameHoweverItIsSaved(t *testing.T) {
	const asJSON = `{"openapi": "3.1.0", "paths": {"/caf\u00e9/{id}": {"get": {"operationId": "7", "summary": "Caf\u00e9.",
		"parameters": [{"name": "id", "in": "path", "required": true,
			"schema": {"enum": [9007199254740993, 31, "2030-01-31", "no"]}}],
		"responses": {"200": {"content": {"application/json": {"schema": {"type": "object"}}}}}}}}}`
	const asYAML = `# A comment.
openapi: 3.1
x-shared: &shared {in: path, required: true, name: other}
paths:
  /café/{id}:
    get:
      operationId: 7
      summary: Café.
      parameters:
        - name: id
          <<: *shared
          schema: {enum: [9007199254740993, 0x1F, 2030-01-31, no]}
      responses:
        200: {content: {application/json: {schema: {type: object}}}}
`
	want := mustLoad(t, asJSON).tools
	contains(t, string(want[0].InputSchema), `[9007199254740993,31,"2030-01-31","no"]`)
	for _, text := range []string{asJSON, asYAML} {
		windows := strings.ReplaceAll(text, "\n", "\r\n")
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
		for _, saved := range []string{text, windows, "\ufeff" + text, wide} {
			equal(t, mustLoad(t, saved).tools, want)
		}
	}
}

func TestADescriptionThatCannotBeUsedSaysWhy(t *testing.T) {
	bomb := "openapi: 3.0.0\na0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	var manyPaths strings.Builder
	for i := range maxOperations + 1 {
		fmt.Fprintf(&manyPaths, `"/%d": {"get": {}},`, i)
	}
	for _, c := range []struct{ text, want string }{
		{"", "it is empty"},
		{"just words", "not an OpenAPI description"},
		{"[1]", "not an OpenAPI description"},
		{"<!DOCTYPE html>", "it is a web page"},
		{`{"swagger": "2.0"}`, "it is Swagger 2; convert it"},
		{"openapi: 3.10.0", "only 3.0 and 3.1"},
		{"openapi: 3.0.0\ninfo: caf\xe9", "save it as UTF-8"},
		{"openapi: 3.0.0", "it has no operations"},
		{"{\"openapi\": \"3.0.0\",\n}", "is not valid JSON"},
		{`{"openapi": "3.0.0", "paths": [`, "line 1 is not valid JSON"},
		{`{"openapi": "3.0.0"} {}`, "more text after"},
		{"openapi: 3.0.0\n\tpaths: {}", "line 2"},
		{describing("  /a: {$ref: 'other.yaml#/a'}"), "is not fetched; bundle"},
		{bomb, "over 2,000,000 values"},
		{"a: &a [*a]", "over 200 levels"},
		{`{"a":` + strings.Repeat("[", 1e6), "over 200 levels"},
		{`{"a":[` + strings.Repeat("0,", maxValues), "over 2,000,000 values"},
		{"a: [" + strings.Repeat("0,", maxValues), "convert it to JSON"},
		{`{"openapi": "3.0.0", "paths": {` + manyPaths.String() + `"x-end": 1}}`, "over 20,000 operations"},
	} {
		_, err := toolsOf(t.Context(), []byte(c.text), nothingIsSet)
		contains(t, err, c.want)
	}

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := toolsOf(ended, []byte(`{"openapi": "3.0.0", "paths": {"/a": {"get": {}}}}`), nothingIsSet)
	contains(t, err, "start_timeout")
}

func TestABadOperationCostsOnlyItself(t *testing.T) {
	for paths, want := range map[string]string{
		`/a: {get: {parameters: [{$ref: "#/nothing"}]}}`:                              "points to nothing",
		`/a: {get: {parameters: [{$ref: "#/paths/~1a/get/parameters/0"}]}}`:           "leads back to itself",
		`/a: {$ref: "#/paths/~1a"}`:                                                   "leads back to itself",
		`/a: {get: {parameters: [null]}}`:                                             "must be an object",
		`/a: {get: {parameters: [{name: a, in: body}]}}`:                              `is in "body", not path`,
		`/a: {get: {parameters: [{in: query}]}}`:                                      "has no name",
		`/a: {get: {parameters: [{name: a, in: query, required: maybe}]}}`:            "not valid OpenAPI",
		`/a: {get: {parameters: [{name: a, in: query, style: label}]}}`:               "cannot have the style",
		`/a: {get: {parameters: [{name: "a b", in: header}]}}`:                        "not a valid name",
		`/a: {post: {requestBody: {content: {multipart/form-data: {}}}}}`:             "only JSON, a URL-encoded form or text",
		`/a: {post: {requestBody: {content: {application/octet-stream: null}}}}`:      "only JSON, a URL-encoded form or text",
		`/a: {post: {requestBody: {$ref: "file:///etc/hostname"}}}`:                   "is not fetched",
		`"@elsewhere.example/a": {get: {}}`:                                           `does not start with "/"`,
		`//elsewhere.example/a: {get: {}}`:                                            "empty or only dots",
		`/a/../admin: {get: {}}`:                                                      "empty or only dots",
		`/a/%2e%2E/admin: {get: {}}`:                                                  "empty or only dots",
		`/a/..;/admin: {get: {}}`:                                                     "empty or only dots",
		`/a%2fb: {get: {}}`:                                                           "slash",
		`"/a?_method=DELETE": {get: {}}`:                                              "has a query",
		`"/a/{b": {get: {}}`:                                                          "unmatched brace",
		`"/{a}/{query_a}": {get: {parameters: [{name: a, in: query}]}}`:               "would both be",
		`/a: {get: {parameters: [` + strings.Repeat("{name: a},", maxParts+1) + `]}}`: "over 500 parameters",
	} {
		set := mustLoad(t, describing("  /good: {get: {}, trace: {}}\n  "+paths))
		equal(t, set.names(), []string{"get_good"})
		contains(t, set.warnings, "is left out, because", want)
	}
}

func TestNamesDoNotDependOnOrder(t *testing.T) {
	paths := []string{
		`  /a: {get: {operationId: issues/list}, put: {operationId: "Put it: now"}}`,
		`  "/invoices/{id}": {get: {}, delete: {operationId: twice}}`,
		`  /b: {post: {operationId: twice}}`,
		`  /c-d: {get: {}}`,
		`  /c_d: {get: {}}`,
	}
	set := mustLoad(t, describing(strings.Join(paths, "\n")))
	names := set.names()
	equal(t, names[:5], []string{"issues/list", "Put_it_now", "get_invoices_id", "twice_delete_invoices_id", "twice_post_b"})
	contains(t, set.warnings, "several operations are named twice")
	if names[5] == names[6] {
		t.Errorf("two tools are named %s", names[5])
	}
	swapped := mustLoad(t, describing(paths[4]+"\n"+paths[3]))
	equal(t, swapped.names(), []string{names[6], names[5]})
}

func TestSchemas(t *testing.T) {
	definition := mustLoad(t, describing(`
  /nodes:
    parameters:
      - {name: limit, in: query, schema: {type: string}}
      - {name: X-Trace, in: header, schema: {type: string}}
    post:
      parameters:
        - {name: limit, in: query, description: How many., schema: {type: integer, minimum: 0, exclusiveMinimum: true}}
        - {name: kind, in: query, schema: {$ref: "#/components/schemas/Kind"}}
        - {name: loop, in: query, schema: {$ref: "#/components/schemas/Loop"}}
      requestBody:
        required: true
        content:
          application/xml: {}
          application/json: {schema: {$ref: "#/components/schemas/Node"}}
      responses:
        201: {content: {application/json: {schema: {$ref: "#/components/schemas/Node"}}}}
components:
  schemas:
    Kind: {type: string, enum: [a, b]}
    Loop: {$ref: "#/components/schemas/Loop"}
    Stored: {properties: {id: {type: integer, readOnly: true}}}
    Node:
      allOf:
        - {type: object, required: [id, name]}
        - $ref: "#/components/schemas/Stored"
        - properties:
            name: {type: string, required: true}
            password: {type: string, writeOnly: true}
            kind: {$ref: "#/components/schemas/Kind", nullable: true}
            size: {oneOf: [{type: integer}, {type: number}], maximum: 9007199254740993, exclusiveMaximum: false}
            children: {type: array, items: {$ref: "#/components/schemas/Node"}}
`)).tools[0]

	for arguments, want := range map[string]string{
		`{"body": {"name": "a"}}`: "",
		`{"body": {"name": "a", "kind": null, "size": 9007199254740993}, "limit": null, "kind": null}`: "",
		`{"body": {"name": "a", "id": 1, "children": [{"name": "b"}]}, "limit": 1, "loop": [1]}`:       "",
		`{}`:                                   "missing property 'body'",
		`{"body": {}}`:                         "missing property 'name'",
		`{"body": {"name": "a", "kind": "c"}}`: "/body/kind",
		`{"body": {"name": "a", "size": 9007199254740994}}`: "/body/size",
		`{"body": {"name": "a"}, "limit": 0}`:               "exclusiveMinimum",
		`{"body": {"name": "a"}, "other": 0}`:               "'other' not allowed",
	} {
		if got := faults(t, definition, arguments); want == "" {
			equal(t, got, "")
		} else {
			contains(t, got, want)
		}
	}
	equal(t, schema.Signature(definition.InputSchema, ""),
		`(body: {name: str, id?: int, password?: str, kind?: "a"|"b", size?: int|float, children?: [Any]}, limit?: int, kind?: "a"|"b", loop?: Any, X-Trace?: str)`)
	equal(t, schema.Shape(definition.OutputSchema),
		`{"id": int, "name": str, "kind"?: str, "size"?: int, "children"?: [Any]}`)
}

// doubling returns schemas in which each refers to the next twice, so that a whole copy would have 2^levels parts.
func doubling(levels int, form string) string {
	text := "components:\n  schemas:\n"
	for i := range levels {
		next := fmt.Sprintf(`{$ref: "#/components/schemas/S%d"}`, i+1)
		text += fmt.Sprintf("    S%d: %s\n", i, strings.ReplaceAll(form, "NEXT", next))
	}
	return text + fmt.Sprintf("    S%d: {type: string}\n", levels)
}

func TestReferencesThatMultiplyAreCut(t *testing.T) {
	const operation = `{post: {requestBody: {content: &c {application/json: {schema: {$ref: "#/components/schemas/S0"}}}},
      responses: {200: {content: *c}}}}`
	for _, form := range []string{"{type: object, properties: {a: NEXT, b: NEXT}}", "{type: object, allOf: [NEXT, NEXT]}"} {
		definition := mustLoad(t, describing("  /a: "+operation+"\n"+doubling(100, form))).tools[0]
		if len(definition.InputSchema) > 2*maxArgumentSchema || len(definition.OutputSchema) > 2*maxResultSchema {
			t.Errorf("the schemas take %d and %d bytes", len(definition.InputSchema), len(definition.OutputSchema))
		}
		equal(t, faults(t, definition, `{"body": {"a": {"b": {}}}}`), "")
		contains(t, faults(t, definition, `{"body": 1}`), "want")
	}
}

func FuzzDescription(f *testing.F) {
	f.Add(describing(`  "/a/{b}": {post: {parameters: [{name: c, in: query, style: deepObject}],
      requestBody: {content: {application/x-www-form-urlencoded: {encoding: {d: {explode: false}},
        schema: {$ref: "#/components/schemas/S0"}}}}}}` + "\n" + doubling(2, "{required: [a], allOf: [NEXT]}")))
	f.Add(`{"openapi":"3.1.0","paths":{"/":{"get":{"parameters":[{"name":"a","in":"header","content":{"a/json":{}}}]}}}}`)
	f.Fuzz(func(t *testing.T, description string) {
		set, err := toolsOf(t.Context(), []byte(description), nothingIsSet)
		if err != nil {
			if strings.Contains(err.Error(), "it cannot be read:") {
				t.Fatal(err)
			}
			return
		}
		for _, definition := range set.tools {
			if !json.Valid(definition.InputSchema) {
				t.Fatalf("the schema of %s is %s", definition.Name, definition.InputSchema)
			}
		}
	})
}
