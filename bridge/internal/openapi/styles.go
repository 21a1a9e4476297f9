package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// The styles in which OpenAPI writes a parameter.
const (
	styleSimple     = "simple"
	styleLabel      = "label"
	styleMatrix     = "matrix"
	styleForm       = "form"
	styleSpaces     = "spaceDelimited"
	stylePipes      = "pipeDelimited"
	styleDeepObject = "deepObject"
)

const maxFieldName = 1024

var (
	errNested = errors.New("it can hold only strings, numbers and booleans")
	// delimiters has those of the query's styles that use no comma.
	delimiters = map[string]string{styleSpaces: "%20", stylePipes: "%7C"}
)

// escape percent-encodes all but letters, digits and "-._~", so that its result means the same anywhere in a URL.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// An item is a scalar, an item of a list, or a member of an object.
type item struct {
	isMember   bool
	name, text string
}

// items returns the parts of a value that is not nested. A member that is null is left out.
func (e encoding) items(value any) (items []item, _ error) {
	if e.JSON {
		return []item{{text: string(appendJSON(nil, value))}}, nil
	}
	if text, isScalar := scalarText(value); isScalar {
		return []item{{text: text}}, nil
	}
	for _, element := range asList(value) {
		text, isScalar := scalarText(element)
		if !isScalar {
			return nil, errNested
		}
		items = append(items, item{text: text})
	}
	for name, member := range asObject(value).all() {
		text, isScalar := scalarText(member)
		switch {
		case isScalar:
			items = append(items, item{isMember: true, name: name, text: text})
		case member != nil:
			return nil, errNested
		}
	}
	return items, nil
}

// join writes items one after another. A member's name is followed by "=" if the value is exploded.
func (e encoding) join(items []item, delimiter string, escape func(string) string) string {
	afterName := delimiter
	if e.Explode {
		afterName = "="
	}
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = escape(item.text)
		if item.isMember {
			texts[i] = escape(item.name) + afterName + texts[i]
		}
	}
	return strings.Join(texts, delimiter)
}

// pathText writes a parameter of the path, escaped. There is at least one item.
func (p parameter) pathText(items []item) (string, error) {
	named := ";" + escape(p.Name) + "="
	if len(items)*len(named) > maxURL {
		return "", errLongURL
	}
	switch {
	case p.Style == styleLabel && p.Explode:
		return "." + p.join(items, ".", escape), nil
	case p.Style == styleLabel:
		return "." + p.join(items, ",", escape), nil
	case p.Style == styleMatrix && p.Explode && items[0].isMember:
		return ";" + p.join(items, ";", escape), nil
	case p.Style == styleMatrix && p.Explode:
		return named + p.join(items, named, escape), nil
	case p.Style == styleMatrix:
		return named + p.join(items, ",", escape), nil
	}
	return p.join(items, ",", escape), nil
}

// A form is a query or a URL-encoded body that is being written.
type form struct {
	strings.Builder
	// limit bounds the text, which can be far longer than the arguments since names are repeated in it.
	limit int
	// checkMember returns why an object's member may not be a field of its own.
	checkMember func(name string) error
}

// write adds one field. Its text has been escaped.
func (f *form) write(name, text string) error {
	if f.Len() > 0 {
		f.WriteByte('&')
	}
	f.WriteString(escape(name) + "=" + text)
	if f.Len() > f.limit {
		return fmt.Errorf("it would take over %d KiB once it is encoded", f.limit>>10)
	}
	return nil
}

// add adds the fields for one value. An empty list or object has none.
func (f *form) add(name string, e encoding, value any) error {
	if e.Style == styleDeepObject && !e.JSON {
		return f.addDeep(name, value)
	}
	items, err := e.items(value)
	if err != nil || len(items) == 0 {
		return err
	}
	if !e.Explode {
		return f.write(name, e.join(items, cmp.Or(delimiters[e.Style], ","), escape))
	}

	for _, item := range items {
		field := name
		if item.isMember {
			field = item.name
			if err := f.checkMember(field); err != nil {
				return err
			}
		}
		if err := f.write(field, escape(item.text)); err != nil {
			return err
		}
	}
	return nil
}

// addDeep writes fields such as filter[owner][id] and tags[0]. OpenAPI defines only the first level, and the rest is
// what Rails, PHP and Express read.
func (f *form) addDeep(name string, value any) error {
	if len(name) > maxFieldName {
		return fmt.Errorf("one of its fields would have a name of over %d bytes", maxFieldName)
	}
	if text, isScalar := scalarText(value); isScalar {
		return f.write(name, escape(text))
	}
	for i, element := range asList(value) {
		if err := f.addDeep(name+"["+strconv.Itoa(i)+"]", element); err != nil {
			return err
		}
	}
	for key, member := range asObject(value).all() {
		if strings.ContainsAny(key, "[]") {
			return fmt.Errorf("the name %.100q has a square bracket, which would be read as nesting", key)
		}
		if err := f.addDeep(name+"["+key+"]", member); err != nil {
			return err
		}
	}
	return nil
}
