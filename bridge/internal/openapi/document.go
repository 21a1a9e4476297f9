package openapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxHops is how many references in a row may lead to another reference.
	maxHops      = 32
	maxReference = 2048
	maxWarnings  = 50
	maxWork      = 256 << 20
)

var (
	errOutOfTime   = errors.New("it was not read within start_timeout")
	errTooMuchWork = errors.New("its tools are too large once each has its own schemas; split the description")
)

// A document is a description that is being turned into tools. It belongs to one goroutine.
type document struct {
	ctx  context.Context
	root *object
	// targets has what each reference that has been followed points to.
	targets map[string]any
	// work is about how many bytes have been written so far, counting those that were thrown away.
	work int

	warnings []string
	// unreported counts the warnings that there was no room for.
	unreported int
}

// readDocument takes JSON or YAML, and checks that it is a description of a version that is known.
func readDocument(ctx context.Context, data []byte) (*document, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(text) {
		return nil, errors.New("it is not UTF-8; save it as UTF-8")
	}

	var tree any
	switch start := bytes.TrimSpace(text); {
	case bytes.HasPrefix(start, []byte("<")):
		return nil, errors.New("it is a web page; give the JSON or YAML that the page shows, such as /openapi.json")
	case bytes.HasPrefix(start, []byte("{")):
		tree, err = readJSON(text)
	default:
		tree, err = readYAML(ctx, text)
	}
	if err != nil {
		return nil, err
	}
	root := asObject(tree)
	return &document{ctx: ctx, root: root, targets: map[string]any{}}, checkVersion(root)
}

func checkVersion(root *object) error {
	version := root.text("openapi")
	isOf := func(release string) bool { return version == release || strings.HasPrefix(version, release+".") }
	switch {
	case isOf("3.0"), isOf("3.1"):
		return nil
	case root.has("swagger"):
		return errors.New("it is Swagger 2; convert it to OpenAPI 3, for instance with swagger2openapi")
	case version == "":
		return errors.New(`it has no "openapi" version, so it is not an OpenAPI description`)
	}
	return fmt.Errorf("it is OpenAPI %.20q, and only 3.0 and 3.1 can be read", version)
}

// checkBudget returns an error once the document has had all the time or all the work that it may.
func (d *document) checkBudget() error {
	switch {
	case d.ctx.Err() != nil:
		return errOutOfTime
	case d.work > maxWork:
		return errTooMuchWork
	}
	return nil
}

// warn notes a fault that costs only some of the tools, once.
func (d *document) warn(format string, args ...any) {
	warning := fmt.Sprintf(format, args...)
	switch {
	case slices.Contains(d.warnings, warning):
	case len(d.warnings) < maxWarnings:
		d.warnings = append(d.warnings, warning)
	default:
		d.unreported++
	}
}

// target returns what a reference points to. Only a place in this document can be one: nothing is ever fetched.
func (d *document) target(reference string) (any, error) {
	d.work += len(reference)
	if len(reference) > maxReference {
		return nil, fmt.Errorf("the $ref %.100q is too long", reference)
	}
	if value, isKnown := d.targets[reference]; isKnown {
		return value, nil
	}
	fragment, isLocal := strings.CutPrefix(reference, "#")
	if !isLocal {
		return nil, fmt.Errorf("the $ref %.100q is outside the description, and is not fetched; "+
			"bundle the description into one file", reference)
	}
	if unescaped, err := url.PathUnescape(fragment); err == nil {
		fragment = unescaped
	}

	var value any = d.root
	for step := range jsontext.Pointer(fragment).Tokens() {
		value = childOf(value, step)
	}
	if value == nil || !strings.HasPrefix(fragment, "/") {
		return nil, fmt.Errorf("the $ref %.100q points to nothing", reference)
	}
	d.targets[reference] = value
	return value, nil
}

// childOf takes one step of a JSON Pointer, and returns nil if there is nothing there.
func childOf(value any, step string) any {
	list := asList(value)
	if i, err := strconv.Atoi(step); err == nil && 0 <= i && i < len(list) {
		return list[i]
	}
	return asObject(value).get(step)
}

// resolve returns the object that a value is, or that it refers to.
func (d *document) resolve(value any) (*object, error) {
	var reference string
	for range maxHops {
		o := asObject(value)
		if o == nil {
			return nil, errors.New("a part of it that must be an object is not one")
		}
		if !o.has("$ref") {
			return o, nil
		}
		reference = o.text("$ref")
		var err error
		value, err = d.target(reference)
		if err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("the $ref %.100q leads back to itself", reference)
}
