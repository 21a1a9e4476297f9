package openapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/getkin/kin-openapi/openapi3"
)

const (
	// maxParts bounds each list in an operation: its parameters, a body's media types, and a form's encodings.
	maxParts = 500
	// maxModel bounds the bytes of an operation, apart from its schemas.
	maxModel = 512 << 10
)

var errTooManyParts = fmt.Errorf("it has over %d parameters, media types or encodings", maxParts)

// A model is one operation as kin-openapi reads it.
//
// The library gets each operation by itself, with its references already followed. Its own loader refuses a whole
// description for one bad reference. It gets no schemas either, since it rounds their numbers and forgets the order of
// their properties: it has a numbered reference in place of each.
type model struct {
	openapi3.Operation
	document *document
	schemas  []any
}

func (d *document) model(op *operation) (*model, error) {
	m := &model{document: d}
	prepared := op.own.pick("deprecated")
	parameters, err := m.prepareParameters(op)
	if err != nil {
		return nil, err
	}
	prepared.set("parameters", parameters)
	if value := op.own.get("requestBody"); value != nil {
		body, err := m.prepare(value, "required")
		if err != nil {
			return nil, err
		}
		prepared.set("requestBody", body)
	}

	size := sizeOf(prepared, maxModel)
	d.work += size
	if size > maxModel {
		return nil, errors.New("its parameters take over 512 KiB")
	}
	if err := json.Unmarshal(appendJSON(nil, prepared), &m.Operation); err != nil {
		return nil, fmt.Errorf("it is not valid OpenAPI: %w", err)
	}
	return m, nil
}

// prepareParameters returns those of the path, and then the operation's own.
func (m *model) prepareParameters(op *operation) ([]any, error) {
	shared := asList(op.item.get("parameters"))
	own := asList(op.own.get("parameters"))
	if len(shared)+len(own) > maxParts {
		return nil, errTooManyParts
	}
	parameters := []any{}
	for _, value := range slices.Concat(shared, own) {
		parameter, err := m.prepare(value, "name", "in", "required", "style", "explode", "deprecated")
		if err != nil {
			return nil, err
		}
		parameters = append(parameters, parameter)
	}
	return parameters, nil
}

// prepare returns a parameter or a body for the library, with the named members, its description and its schemas.
func (m *model) prepare(value any, names ...string) (*object, error) {
	given, err := m.document.resolve(value)
	if err != nil {
		return nil, err
	}
	prepared := given.pick(names...)
	prepared.set("description", clip(given.text("description"), maxRemark))
	m.setSchema(prepared, given)

	content := &object{}
	parts := 0
	for mediaType, value := range given.object("content").all() {
		media := asObject(value)
		parts += 1 + media.object("encoding").len()
		if parts > maxParts {
			return nil, errTooManyParts
		}
		content.set(mediaType, m.prepareMedia(media))
	}
	return prepared.set("content", content), nil
}

func (m *model) prepareMedia(given *object) *object {
	encodings := &object{}
	for field, encoding := range given.object("encoding").all() {
		encodings.set(field, asObject(encoding).pick("contentType", "style", "explode"))
	}
	prepared := new(object).set("encoding", encodings)
	m.setSchema(prepared, given)
	return prepared
}

// setSchema puts aside the schema of a part, if it has one, and gives the prepared part its number.
func (m *model) setSchema(prepared, given *object) {
	if schema := given.get("schema"); schema != nil {
		prepared.set("schema", new(object).set("$ref", strconv.Itoa(len(m.schemas))))
		m.schemas = append(m.schemas, schema)
	}
}

// schema returns the one that was put aside, or nil if there was none.
func (m *model) schema(numbered *openapi3.SchemaRef) any {
	if numbered == nil {
		return nil
	}
	number, _ := strconv.Atoi(numbered.Ref) // setSchema wrote it
	return m.schemas[number]
}
