package openapi

import (
	"encoding/json"
	"slices"
)

// A tool's schema stands alone: each reference is replaced by what it points to. Where a schema comes back to itself,
// or is too large, the inner part keeps only its type. So a copy accepts all that the original does, and the service
// checks the rest. Keywords that could refuse more once a part accepts more, such as "not" and "if", are dropped, and
// "oneOf" becomes "anyOf".

const (
	maxArgumentSchema = 64 << 10
	maxResultSchema   = 8 << 10
	// maxKeyword bounds the value of a keyword such as enum, and maxRemark a description inside a schema.
	maxKeyword = 8 << 10
	maxRemark  = 1000
	// schemaCost is what a part of a schema counts as, even if nothing is written for it.
	schemaCost = 8
)

// depths are how many levels a copy may have. The first that fits is used.
var depths = []int{32, 12, 8, 6, 5, 4, 3, 2, 1}

var (
	// valueKeywords hold no schemas, and are copied as they are.
	valueKeywords = []string{
		"enum", "const", "default", "examples", "format", "pattern", "minLength", "maxLength",
		"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
		"minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties", "readOnly", "deprecated",
	}
	typeNames = []any{"null", "boolean", "integer", "number", "string", "array", "object"}
)

// argumentSchema returns the schema of a parameter or a body.
func (d *document) argumentSchema(schema any) *object {
	return d.copySchema(schema, copier{limit: maxArgumentSchema})
}

// resultSchema returns the structure of a reply, with no remarks and no constraints, since replies are not checked.
func (d *document) resultSchema(schema any) *object {
	return d.copySchema(schema, copier{limit: maxResultSchema, isResult: true})
}

func (d *document) copySchema(schema any, fresh copier) *object {
	fresh.document = d
	for _, depth := range depths {
		c := fresh
		copied := c.copy(schema, depth, nil)
		d.work += c.size
		if !c.isFull() {
			return copied
		}
	}
	return fresh.typeOf(schema)
}

// A copier makes one attempt at a copy of a schema. Once it is full it does no more work, and its copy is of no use.
type copier struct {
	document    *document
	isResult    bool
	size, limit int
	// open has the references whose targets are being copied.
	open []string
}

func (c *copier) isFull() bool { return c.size > c.limit || c.document.checkBudget() != nil }

// spend counts a name or a part, and reports whether there was room for it.
func (c *copier) spend(name string) bool {
	c.size += len(name) + schemaCost
	return !c.isFull()
}

// copy returns up to depth levels of a schema. readOnly has the properties that a request need not have. It is nil
// unless the schema is one of several that describe the same value.
func (c *copier) copy(value any, depth int, readOnly map[string]bool) *object {
	schema := asObject(value)
	if !c.spend("") || schema == nil {
		return &object{}
	}
	if depth <= 0 {
		return c.typeOf(schema)
	}
	if readOnly == nil {
		readOnly = map[string]bool{}
	}
	c.findReadOnly(schema, readOnly, 0)

	copied := c.ownType(schema)
	if !c.isResult {
		c.copyValues(copied, schema)
	}
	c.copyProperties(copied, schema, depth)
	c.copyRequired(copied, schema, readOnly)
	c.copyItems(copied, schema, depth)

	var allOf []any
	if schema.has("$ref") {
		allOf = append(allOf, c.copyTarget(schema.text("$ref"), depth, readOnly))
	}
	allOf = append(allOf, c.copyEach(schema.get("allOf"), depth, readOnly)...)
	for _, keyword := range []string{"anyOf", "oneOf"} {
		choices := c.copyEach(schema.get(keyword), depth, readOnly)
		switch {
		case choices == nil:
		case copied.has("anyOf"):
			allOf = append(allOf, new(object).set("anyOf", choices))
		default:
			copied.set("anyOf", choices)
		}
	}

	isOnlyAWrapper := copied.len() == 0 && len(allOf) == 1
	switch {
	case isOnlyAWrapper:
		return asObject(allOf[0])
	case allOf != nil:
		copied.set("allOf", allOf)
	}
	return copied
}

// copyTarget returns what a reference points to. One that cannot be followed accepts anything.
func (c *copier) copyTarget(reference string, depth int, readOnly map[string]bool) *object {
	target, err := c.document.target(reference)
	if err != nil {
		c.document.warn("a schema accepts anything, because %v", err)
		return &object{}
	}
	if slices.Contains(c.open, reference) || len(c.open) >= maxHops {
		return c.typeOf(target)
	}
	c.open = append(c.open, reference)
	copied := c.copy(target, depth, readOnly)
	c.open = c.open[:len(c.open)-1]
	return copied
}

// copyEach copies a list of schemas, and returns nil for anything else.
func (c *copier) copyEach(list any, depth int, readOnly map[string]bool) (copies []any) {
	for _, schema := range asList(list) {
		if c.isFull() {
			break
		}
		copies = append(copies, c.copy(schema, depth-1, readOnly))
	}
	return copies
}

// typeOf returns a schema with only the type of another, or of the one that it refers to.
func (c *copier) typeOf(value any) *object {
	schema, _ := c.document.resolve(value) // one that cannot be found has no type
	copied := c.ownType(schema)
	if asObject(value).get("nullable") == true {
		copied.set("nullable", true)
	}
	return copied
}

// ownType returns a schema with the type of another, unless JSON Schema does not know that type.
func (c *copier) ownType(schema *object) *object {
	copied := &object{}
	types := asList(schema.get("type"))
	if types == nil {
		types = []any{schema.get("type")}
	}
	isUnknown := func(name any) bool {
		text, _ := name.(string)
		return !slices.Contains(typeNames, any(text))
	}
	if 0 < len(types) && len(types) <= len(typeNames) && !slices.ContainsFunc(types, isUnknown) {
		copied.set("type", schema.get("type"))
	}
	if schema.get("nullable") == true { // package schema knows this keyword of OpenAPI 3.0
		copied.set("nullable", true)
	}
	c.size += sizeOf(copied, maxKeyword)
	return copied
}

func (c *copier) copyValues(copied, schema *object) {
	values := schema.pick(valueKeywords...)
	if description := schema.text("description"); description != "" {
		values.set("description", clip(description, maxRemark))
	}
	if example := schema.get("example"); example != nil {
		values.set("examples", []any{example})
	}
	convertExclusive(values, "exclusiveMinimum", "minimum")
	convertExclusive(values, "exclusiveMaximum", "maximum")

	for keyword, value := range values.all() {
		size := sizeOf(value, maxKeyword)
		c.document.work += size
		isMisshapen := keyword == "examples" && asList(value) == nil
		if value != nil && size <= maxKeyword && !isMisshapen {
			c.size += len(keyword) + size
			copied.set(keyword, value)
		}
	}
}

// convertExclusive turns OpenAPI 3.0's `minimum: 0, exclusiveMinimum: true` into `exclusiveMinimum: 0`. A keyword that
// has no more use becomes nil.
func convertExclusive(values *object, exclusive, inclusive string) {
	isExclusive, isFlag := values.get(exclusive).(bool)
	bound, hasBound := values.get(inclusive).(json.Number)
	switch {
	case isExclusive && hasBound:
		values.set(exclusive, bound)
		values.set(inclusive, nil)
	case isFlag:
		values.set(exclusive, nil)
	}
}

func (c *copier) copyProperties(copied, schema *object, depth int) {
	for _, keyword := range []string{"properties", "patternProperties"} {
		properties := &object{}
		for name, property := range schema.object(keyword).all() {
			if !c.spend(name) {
				return
			}
			isNeverSent := c.isResult && c.isMarked(property, "writeOnly")
			if !isNeverSent {
				properties.set(name, c.copy(property, depth-1, nil))
			}
		}
		if properties.len() > 0 {
			copied.set(keyword, properties)
		}
	}

	switch others := schema.get("additionalProperties").(type) {
	case bool:
		copied.set("additionalProperties", others)
	case *object:
		copied.set("additionalProperties", c.copy(others, depth-1, nil))
	}
}

func (c *copier) copyRequired(copied, schema *object, readOnly map[string]bool) {
	var required []any
	seen := map[string]bool{}
	for _, item := range asList(schema.get("required")) {
		name, isScalar := scalarText(item)
		if !c.spend(name) {
			return
		}
		if isScalar && !readOnly[name] && !seen[name] {
			required = append(required, name)
		}
		seen[name] = true
	}
	if required != nil {
		copied.set("required", required)
	}
}

func (c *copier) copyItems(copied, schema *object, depth int) {
	if first := c.copyEach(schema.get("prefixItems"), depth, nil); first != nil {
		copied.set("prefixItems", first)
	}
	if items := schema.object("items"); items != nil {
		copied.set("items", c.copy(items, depth-1, nil))
	}
}

// findReadOnly adds the names of the properties that are marked readOnly, in a schema and in those that it takes in.
// OpenAPI requires such a property only of a reply.
func (c *copier) findReadOnly(schema *object, readOnly map[string]bool, depth int) {
	if c.isResult || schema == nil || depth > maxHops {
		return
	}
	for name, property := range schema.object("properties").all() {
		if !c.visit(name) {
			return
		}
		if c.isMarked(property, "readOnly") {
			readOnly[name] = true
		}
	}
	for _, part := range asList(schema.get("allOf")) {
		if !c.visit("") {
			return
		}
		c.findReadOnly(asObject(part), readOnly, depth+1)
	}
	if schema.has("$ref") && c.visit("") {
		target, _ := c.document.target(schema.text("$ref")) // copyTarget reports a fault
		c.findReadOnly(asObject(target), readOnly, depth+1)
	}
}

// visit counts a part that is only looked at, and reports whether the copier may go on.
func (c *copier) visit(name string) bool {
	c.size++
	c.document.work += len(name) + schemaCost
	return !c.isFull()
}

// isMarked reports whether a schema, or the one that it refers to, has a keyword that is true.
func (c *copier) isMarked(schema any, keyword string) bool {
	target, _ := c.document.resolve(schema) // one that cannot be found has no marks
	return asObject(schema).get(keyword) == true || target.get(keyword) == true
}
