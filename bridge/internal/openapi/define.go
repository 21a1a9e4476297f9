package openapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"golang.org/x/net/http/httpguts"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

const (
	bodyArgument   = "body"
	maxDescription = 4000
	// maxInputSchema is under the size up to which a call's arguments are checked.
	maxInputSchema = 900 << 10
)

// annotations has those of the methods that have any.
var annotations = map[string]json.RawMessage{
	http.MethodGet:    json.RawMessage(`{"readOnlyHint":true}`),
	http.MethodHead:   json.RawMessage(`{"readOnlyHint":true}`),
	http.MethodDelete: json.RawMessage(`{"destructiveHint":true}`),
}

// places has the places that an argument can go to, in the order in which they get a name that several want.
var places = []string{inPath, inQuery, inHeader}

// styles has the styles that each place can have.
var styles = map[string][]string{
	inPath:   {styleSimple, styleLabel, styleMatrix},
	inQuery:  {styleForm, styleSpaces, stylePipes, styleDeepObject},
	inHeader: {styleSimple},
}

// A draft is the input of a tool while it is being worked out.
type draft struct {
	*model
	route      route
	properties object
	required   []any
	// size is about how many bytes the properties take.
	size int
}

// define returns an operation's tool. An error continues the words "left out, because".
func (d *document) define(op *operation, isSet func(in, name string) bool) (tool.Definition, error) {
	if err := checkTemplate(op.path); err != nil {
		return tool.Definition{}, err
	}
	m, err := d.model(op)
	if err != nil {
		return tool.Definition{}, err
	}
	input := &draft{model: m, route: route{Method: op.method, Path: op.path}}
	if err := input.addParameters(isSet); err != nil {
		return tool.Definition{}, err
	}
	if err := input.addBody(); err != nil {
		return tool.Definition{}, err
	}

	definition := tool.Definition{
		Name:        op.name,
		Description: describe(op, m.Deprecated),
		Annotations: annotations[op.method],
	}
	mediaType, schema := d.jsonReply(op)
	if mediaType != jsonType {
		input.route.Accept = mediaType
	}
	if schema != nil {
		definition.OutputSchema = appendJSON(nil, d.resultSchema(schema))
	}
	definition.InputSchema = input.inputSchema()
	return definition, nil
}

// describe starts with the summary, since a search shows only the start.
func describe(op *operation, isDeprecated bool) string {
	summary := strings.TrimSpace(clip(cmp.Or(op.own.text("summary"), op.item.text("summary")), maxRemark))
	details := strings.TrimSpace(clip(cmp.Or(op.own.text("description"), op.item.text("description")), maxDescription))
	if isDeprecated {
		summary = strings.TrimSpace("Deprecated. " + summary)
	}
	paragraphs := slices.Compact([]string{summary, details, op.method + " " + op.path})
	return strings.Join(slices.DeleteFunc(paragraphs, func(text string) bool { return text == "" }), "\n\n")
}

func (t *draft) inputSchema() json.RawMessage {
	schema := new(object).set("type", "object").set("properties", &t.properties)
	if t.required != nil {
		schema.set("required", t.required)
	}
	schema.set("additionalProperties", false)
	route, _ := json.Marshal(t.route) // strings and booleans cannot fail
	return appendJSON(nil, schema.set(routeKeyword, json.RawMessage(route)))
}

// addParameters makes an argument of each parameter that a script may set.
func (t *draft) addParameters(isSet func(in, name string) bool) error {
	declared, err := t.declaredParameters()
	if err != nil {
		return err
	}
	for _, place := range places {
		for _, p := range declared {
			if p.In != place || isReserved(p.In, p.Name) || isSet(p.In, p.Name) {
				continue
			}
			if err := t.addParameter(p); err != nil {
				return err
			}
		}
	}
	return nil
}

// declaredParameters returns each parameter once: an operation's own takes the place of its path's. The path itself
// says which parameters it has, since descriptions often forget one, or declare one too many.
func (t *draft) declaredParameters() (declared []*openapi3.Parameter, _ error) {
	indexes := map[string]int{}
	keyOf := func(in, name string) string {
		if in == inHeader {
			name = strings.ToLower(name)
		}
		return in + " " + name
	}
	add := func(p *openapi3.Parameter) {
		if i, isKnown := indexes[keyOf(p.In, p.Name)]; isKnown {
			declared[i] = p
			return
		}
		indexes[keyOf(p.In, p.Name)] = len(declared)
		declared = append(declared, p)
	}

	for _, match := range placeholder.FindAllStringSubmatch(t.route.Path, -1) {
		add(openapi3.NewPathParameter(match[1]))
	}
	for _, reference := range t.Parameters {
		p := reference.Value
		if p.Name == "" {
			return nil, errors.New("one of its parameters has no name")
		}
		if _, err := p.SerializationMethod(); err != nil {
			return nil, fmt.Errorf("its parameter %.100q is in %.40q, not path, query, header or cookie", p.Name, p.In)
		}
		_, isKnown := indexes[keyOf(p.In, p.Name)]
		if isKnown || p.In != inPath {
			add(p)
		}
	}
	return declared, nil
}

func (t *draft) addParameter(p *openapi3.Parameter) error {
	method, _ := p.SerializationMethod() // declaredParameters has checked it
	if !slices.Contains(styles[p.In], method.Style) {
		return fmt.Errorf("its %s parameter %.100q cannot have the style %.40q", p.In, p.Name, method.Style)
	}
	if p.In == inHeader && !httpguts.ValidHeaderFieldName(p.Name) {
		return fmt.Errorf("%.100q is not a valid name for a header", p.Name)
	}

	added := parameter{Name: p.Name, In: p.In, encoding: encoding{Style: method.Style, Explode: method.Explode}}
	schema := t.schema(p.Schema)
	if len(p.Content) > 0 {
		mediaType := slices.Min(slices.Collect(maps.Keys(p.Content))) // OpenAPI allows only one
		added.JSON = isJSON(mediaType)
		schema = t.schema(p.Content[mediaType].Schema)
	}
	if t.isTaken(p.Name) {
		added.Alias = p.In + "_" + p.Name
	}
	if t.isTaken(added.argument()) {
		return fmt.Errorf("two of its parameters would both be the argument %.100q", added.argument())
	}
	t.route.Parameters = append(t.route.Parameters, added)

	description := p.Description
	if p.Deprecated {
		description = strings.TrimSpace("Deprecated. " + description)
	}
	return t.addArgument(added.argument(), schema, description, p.Required || p.In == inPath)
}

func (t *draft) isTaken(argument string) bool {
	return t.properties.has(argument) || argument == bodyArgument && t.hasBody()
}

func (t *draft) hasBody() bool { return t.RequestBody != nil && len(t.RequestBody.Value.Content) > 0 }

// addArgument adds a property to the input schema. An optional one may be null, which leaves it out of the request.
func (t *draft) addArgument(name string, schema any, description string, isRequired bool) error {
	property := t.document.argumentSchema(schema)
	if description != "" {
		property.set("description", description)
	}
	if isRequired {
		t.required = append(t.required, name)
	} else {
		property.set("nullable", true)
	}
	t.properties.set(name, property)

	t.size += len(name) + sizeOf(property, maxInputSchema)
	if t.size > maxInputSchema {
		return errors.New("the schemas of its parameters are too large")
	}
	return nil
}

func (t *draft) addBody() error {
	if !t.hasBody() {
		return nil
	}
	given := t.RequestBody.Value
	offered := slices.Sorted(maps.Keys(given.Content))
	chosen, format := chooseBody(offered)
	if format == "" {
		return fmt.Errorf("its body is %.100q, and only JSON, a URL-encoded form or text can be sent", offered[0])
	}
	media := given.Content[chosen]
	t.route.Body = &body{Type: sentType(chosen), Format: format, Required: given.Required}

	schema := t.schema(media.Schema)
	switch format {
	case formatText: // the schema of an XML body describes its elements, and not the text
		schema = new(object).set("type", "string")
	case formatForm:
		fields, err := formFields(media.Encoding)
		if err != nil {
			return err
		}
		t.route.Body.Fields = fields
	}
	return t.addArgument(bodyArgument, schema, given.Description, given.Required)
}

// formFields returns the encodings of those fields of a form that have their own.
func formFields(given openapi3.Encodings) (map[string]encoding, error) {
	fields := map[string]encoding{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		field := given[name]
		method := field.SerializationMethod()
		hasStyle := field.Style != "" || field.Explode != nil
		switch {
		case !slices.Contains(styles[inQuery], method.Style):
			return nil, fmt.Errorf("its form's field %.100q cannot have the style %.40q", name, method.Style)
		case hasStyle:
			fields[name] = encoding{Style: method.Style, Explode: method.Explode}
		case isJSON(field.ContentType):
			fields[name] = encoding{Style: styleForm, JSON: true}
		}
	}
	return fields, nil
}

// jsonReply returns the media type and the schema of an operation's first success that is JSON, if it has one.
// A reply that cannot be understood costs the tool only its output schema.
func (d *document) jsonReply(op *operation) (mediaType string, schema any) {
	if op.method == http.MethodHead {
		return "", nil
	}
	for _, status := range []string{"200", "201", "202", "203", "206", "207", "2XX"} {
		value := op.own.object("responses").get(status)
		if value == nil {
			continue
		}
		reply, err := d.resolve(value)
		if err != nil {
			d.warn("a reply has no schema, because %v", err)
		}
		content := reply.object("content")
		if content.len() == 0 || content.len() > maxParts {
			continue
		}
		if chosen, format := chooseBody(content.names); format == formatJSON {
			return sentType(chosen), content.object(chosen).get("schema")
		}
	}
	return "", nil
}
