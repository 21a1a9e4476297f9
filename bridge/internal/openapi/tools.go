package openapi

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

const (
	maxOperations = 20_000
	// maxDefinitions bounds the bytes of all the tools.
	maxDefinitions = 64 << 20
)

// methods has no TRACE, whose reply would show the owner's credentials.
var methods = []string{"get", "head", "post", "put", "patch", "delete", "options"}

// An operation is one method of one path, as the description has it.
type operation struct {
	method, path string
	// item has what the operations of the path share, and own has the rest.
	item, own *object
	// name is the tool's.
	name string
}

// A toolset is what a description gives. It never changes.
type toolset struct {
	tools    []tool.Definition
	warnings []string
}

// toolsOf returns a tool for each operation that can have one. isSet reports whether the owner gives a parameter its
// value, which is then no argument.
func toolsOf(ctx context.Context, data []byte, isSet func(in, name string) bool) (_ *toolset, err error) {
	defer func() {
		if fault := recover(); fault != nil { // from a library, on input that it did not foresee
			err = fmt.Errorf("it cannot be read: %v", fault)
		}
	}()
	d, err := readDocument(ctx, data)
	if err != nil {
		return nil, err
	}
	operations, err := d.operations()
	if err != nil {
		return nil, err
	}
	d.name(operations)

	var tools []tool.Definition
	size := 0
	for _, op := range operations {
		definition, err := d.define(op, isSet)
		if err := d.checkBudget(); err != nil {
			return nil, err
		}
		size += len(definition.Description) + len(definition.InputSchema) + len(definition.OutputSchema)
		switch {
		case size > maxDefinitions:
			return nil, errTooMuchWork
		case err != nil:
			d.warn("%s is left out, because %v", op.name, err)
		default:
			tools = append(tools, definition)
		}
	}
	return d.toolset(tools)
}

func (d *document) toolset(tools []tool.Definition) (*toolset, error) {
	switch {
	case len(tools) == 0 && len(d.warnings) > 0:
		return nil, fmt.Errorf("it has no operation that can be used: %s", d.warnings[0])
	case len(tools) == 0:
		return nil, errors.New("it has no operations under paths")
	case d.unreported > 0:
		d.warnings = append(d.warnings, fmt.Sprintf("there are %d more warnings", d.unreported))
	}
	return &toolset{tools: tools, warnings: d.warnings}, nil
}

// operations returns them in the description's order of paths.
func (d *document) operations() (operations []*operation, _ error) {
	for path, value := range d.root.object("paths").all() {
		if strings.HasPrefix(path, "x-") {
			continue
		}
		item, err := d.resolve(value)
		if err != nil {
			d.warn("the path %.100q is left out, because %v", path, err)
		}
		for _, method := range methods {
			if own := item.object(method); own != nil {
				op := &operation{method: strings.ToUpper(method), path: path, item: item, own: own}
				operations = append(operations, op)
			}
		}
		if len(operations) > maxOperations {
			return nil, errors.New("it has over 20,000 operations; split the description")
		}
		if err := d.checkBudget(); err != nil {
			return nil, err
		}
	}
	return operations, nil
}
