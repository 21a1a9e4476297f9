package openapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

const (
	// maxURL bounds a path, a query and a header, each by itself.
	maxURL  = 64 << 10
	maxForm = 32 << 20
)

var errLongURL = errors.New("it would take over 64 KiB once it is encoded")

// A message is the request for one call, apart from the owner's credentials.
type message struct {
	method string
	// url has no user and no password.
	url    string
	header http.Header
	body   []byte
}

// A call is one tool's route with its arguments.
type call struct {
	route
	base      *url.URL
	arguments map[string]json.RawMessage
	// unfilled has the names of the arguments that are not yet known, in whole or in part.
	unfilled map[string]bool
}

// compose returns the request for a call, or why there can be none. It is the one function behind both what a reviewer
// is shown and what is sent. unfilled is as for [tool.Describer].
func compose(base *url.URL, request tool.Request, unfilled []string) (*message, error) {
	route, err := routeIn(request.InputSchema)
	if err != nil {
		return nil, err
	}
	c := &call{route: route, base: base, unfilled: map[string]bool{}}
	if err := json.Unmarshal(request.Arguments, &c.arguments); err != nil {
		return nil, errors.New("the arguments must be an object")
	}
	for _, pointer := range unfilled {
		if steps := slices.Collect(jsontext.Pointer(pointer).Tokens()); len(steps) > 0 {
			c.unfilled[steps[0]] = true
		}
	}
	if err := c.checkNames(); err != nil {
		return nil, err
	}

	m := &message{method: c.Method}
	m.url, err = c.url()
	if err != nil {
		return nil, err
	}
	m.header, err = c.header()
	if err != nil {
		return nil, err
	}
	if c.sendsBody() {
		m.header.Set("Content-Type", c.Body.Type)
		m.body, err = c.Body.encode(c.arguments[bodyArgument])
	}
	return m, faultIn(bodyArgument, err)
}

// faultIn says which argument an error is about. It returns nil for nil.
func faultIn(argument string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the argument %q cannot be sent: %w", argument, err)
}

// checkNames refuses an argument that would not be sent. The schema does so too, unless it could not be compiled.
func (c *call) checkNames() error {
	for name := range c.arguments {
		isParameter := slices.ContainsFunc(c.Parameters, func(p parameter) bool { return p.argument() == name })
		isBody := name == bodyArgument && c.Body != nil
		if !isParameter && !isBody {
			return fmt.Errorf("it has no argument %.100q", name)
		}
	}
	return nil
}

// value returns a parameter's argument, or nil if that is missing or null.
func (c *call) value(p parameter) (any, error) {
	text := c.arguments[p.argument()]
	switch {
	case text == nil:
		return nil, nil
	case len(text) > maxURL:
		return nil, errLongURL
	}
	return readJSON(text)
}

// url puts the path and the query after the owner's URL, whose scheme and host therefore stay as they are.
func (c *call) url() (string, error) {
	origin := url.URL{Scheme: c.base.Scheme, Host: c.base.Host}
	address := origin.String() + strings.TrimRight(c.base.EscapedPath(), "/")
	for template := range strings.SplitSeq(strings.TrimPrefix(c.Path, "/"), "/") {
		segment, err := c.segment(template)
		if err != nil {
			return "", err
		}
		address += "/" + segment
		if len(address) > maxURL {
			return "", errors.New("its path would be over 64 KiB")
		}
	}

	query, err := c.query()
	if query != "" {
		address += "?" + query
	}
	return address, err
}

// segment fills in one segment of the path. It checks the whole, since harmless values can add up to "..".
func (c *call) segment(template string) (string, error) {
	// checked is the segment with a letter in place of each value that is not yet known.
	var shown, checked strings.Builder
	var arguments []string
	literals := placeholder.Split(template, -1)
	for i, match := range placeholder.FindAllStringSubmatch(template, -1) {
		p := c.pathParameter(match[1])
		arguments = append(arguments, p.argument())
		literal := escapeLiteral(literals[i])
		if c.unfilled[p.argument()] {
			shown.WriteString(literal + "{" + p.argument() + "}")
			checked.WriteString(literal + "x")
			continue
		}
		text, err := c.pathValue(p)
		if err != nil {
			return "", faultIn(p.argument(), err)
		}
		shown.WriteString(literal + text)
		checked.WriteString(literal + text)
		if shown.Len() > maxURL {
			return "", faultIn(p.argument(), errLongURL)
		}
	}
	if arguments == nil {
		return escapeLiteral(template), nil
	}

	last := escapeLiteral(literals[len(literals)-1])
	whole := strings.TrimPrefix(checked.String()+last, ";") // the matrix style's, since a value's own is escaped
	if err := checkSegment(whole); err != nil {
		return "", faultIn(strings.Join(arguments, ", "), fmt.Errorf("its segment of the path %w", err))
	}
	return shown.String() + last, nil
}

// escapeLiteral escapes what a URL cannot hold of a template's own text, and keeps the escapes that the text has.
func escapeLiteral(text string) string {
	plain, err := url.PathUnescape(text)
	if err != nil {
		plain = text
	}
	u := url.URL{Path: "/" + plain, RawPath: "/" + text}
	return u.EscapedPath()[1:]
}

func (c *call) pathParameter(name string) parameter {
	for _, p := range c.Parameters {
		if p.In == inPath && p.Name == name {
			return p
		}
	}
	return parameter{Name: name, In: inPath}
}

func (c *call) pathValue(p parameter) (string, error) {
	value, err := c.value(p)
	if err != nil {
		return "", err
	}
	items, err := p.items(value)
	if err != nil {
		return "", err
	}
	isEmpty := func(i item) bool { return i.text == "" }
	if value == nil || len(items) == 0 || slices.ContainsFunc(items, isEmpty) {
		return "", errors.New("it is a part of the path, and cannot be missing or empty")
	}
	return p.pathText(items)
}

// query starts with any that the owner's URL has.
func (c *call) query() (string, error) {
	query := &form{limit: maxURL}
	query.WriteString(strings.ReplaceAll(c.base.RawQuery, " ", "%20"))
	for _, p := range c.Parameters {
		if p.In == inQuery {
			if err := c.addToQuery(query, p); err != nil {
				return "", faultIn(p.argument(), err)
			}
		}
	}
	return query.String(), nil
}

func (c *call) addToQuery(query *form, p parameter) error {
	if c.unfilled[p.argument()] {
		return query.write(p.Name, "{"+p.argument()+"}")
	}
	value, err := c.value(p)
	if err != nil || value == nil {
		return err
	}

	taken := c.fieldsBesides(p)
	query.checkMember = func(name string) error {
		if taken[fieldKey(name)] {
			return fmt.Errorf("its member %.100q would be read as another parameter", name)
		}
		return checkNoOverride(name)
	}
	return query.add(p.Name, p.encoding, value)
}

// fieldsBesides returns the keys of the query's fields that are the owner's, or another parameter's.
func (c *call) fieldsBesides(own parameter) map[string]bool {
	taken := map[string]bool{}
	for name := range c.base.Query() {
		taken[fieldKey(name)] = true
	}
	for _, p := range c.Parameters {
		if p.In == inQuery && p.Name != own.Name {
			taken[fieldKey(p.Name)] = true
		}
	}
	return taken
}

func (c *call) header() (http.Header, error) {
	header := http.Header{"Accept": {cmp.Or(c.Accept, jsonType) + ", */*;q=0.5"}}
	for _, p := range c.Parameters {
		if p.In == inHeader && !c.unfilled[p.argument()] {
			if err := c.addToHeader(header, p); err != nil {
				return nil, faultIn(p.argument(), err)
			}
		}
	}
	return header, nil
}

func (c *call) addToHeader(header http.Header, p parameter) error {
	value, err := c.value(p)
	if err != nil || value == nil {
		return err
	}
	items, err := p.items(value)
	if err != nil || len(items) == 0 {
		return err
	}
	text := p.join(items, ",", func(text string) string { return text })
	if !httpguts.ValidHeaderFieldValue(text) {
		return errors.New("it is a header, and cannot hold a line break or another control character")
	}
	header.Set(p.Name, text)
	return nil
}

// sendsBody reports whether there is a body that is known. A null one is sent only as JSON that is required.
func (c *call) sendsBody() bool {
	text := c.arguments[bodyArgument]
	if c.Body == nil || text == nil || c.unfilled[bodyArgument] {
		return false
	}
	return string(text) != "null" || c.Body.Required && c.Body.Format == formatJSON
}
