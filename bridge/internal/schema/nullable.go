package schema

import "slices"

// OpenAPI 3.0 writes `nullable: true` where JSON Schema adds "null" to the types, and servers that are generated
// from it pass that on.

var (
	// namedParts are the keywords whose values hold schemas under names of the author's choice.
	namedParts = []string{"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
	// plainParts are the keywords whose values are a schema, or a list of them.
	plainParts = []string{
		"items", "prefixItems", "additionalItems", "contains", "additionalProperties",
		"unevaluatedItems", "unevaluatedProperties", "allOf", "anyOf", "oneOf", "then", "else",
	}
	// indirect are the keywords besides type and enum that can refuse a null.
	indirect = []string{"$ref", "const", "allOf", "anyOf", "oneOf", "not"}
)

// admitNulls rewrites each part of a decoded schema that is marked nullable, so that it accepts null.
func admitNulls(part any) {
	switch part := part.(type) {
	case []any:
		for _, item := range part {
			admitNulls(item)
		}
	case map[string]any:
		for _, keyword := range plainParts {
			admitNulls(part[keyword])
		}
		for _, keyword := range namedParts {
			named, _ := part[keyword].(map[string]any)
			for _, item := range named {
				admitNulls(item)
			}
		}
		if part["nullable"] == true {
			admitNull(part)
		}
	}
}

func admitNull(part map[string]any) {
	if name, ok := part["type"].(string); ok {
		part["type"] = []any{name}
	}
	for keyword, null := range map[string]any{"type": "null", "enum": nil} {
		choices, ok := part[keyword].([]any)
		if ok && !slices.Contains(choices, null) {
			part[keyword] = append(choices, null)
		}
	}
	unlessNull := map[string]any{}
	for _, keyword := range indirect {
		if value, ok := part[keyword]; ok {
			unlessNull[keyword] = value
			delete(part, keyword)
		}
	}
	if len(unlessNull) > 0 {
		part["allOf"] = []any{map[string]any{"if": map[string]any{"type": "null"}, "else": unlessNull}}
	}
}
