package actions

import (
	"bytes"
	"encoding/json"
)

// A Result is JSON that is taken apart only as far as it is looked into, and only
// once: thousands of references may point into one large result. It is not safe for concurrent use.
type Result struct {
	JSON json.RawMessage

	opened bool
	object map[string]*Result
	list   []*Result
}

// open takes the result apart, one level deep.
func (r *Result) open() {
	r.opened = true
	var object map[string]json.RawMessage
	var list []json.RawMessage
	if json.Unmarshal(r.JSON, &object) != nil {
		_ = json.Unmarshal(r.JSON, &list) // anything else has no parts
	}
	r.object = make(map[string]*Result, len(object))
	for name, value := range object {
		r.object[name] = &Result{JSON: value}
	}
	for _, value := range list {
		r.list = append(r.list, &Result{JSON: value})
	}
}

// At returns the JSON at a path such as a [Part] has, or nil.
func (r *Result) At(path []any) json.RawMessage {
	for _, key := range path {
		r = r.child(key)
		if r == nil {
			return nil
		}
	}
	return bytes.TrimSpace(r.JSON)
}

// child returns the part with a name or an index, or nil. A negative index counts from the end.
func (r *Result) child(key any) *Result {
	if !r.opened {
		r.open()
	}
	if name, isName := key.(string); isName {
		return r.object[name]
	}
	index, _ := key.(float64)
	length := len(r.list)
	inRange := -float64(length) <= index && index < float64(length)
	if !inRange {
		return nil
	}
	return r.list[(int(index)+length)%length]
}

// Lookup returns the JSON at one path in a value, or nil.
func Lookup(value json.RawMessage, path []any) json.RawMessage {
	return (&Result{JSON: value}).At(path)
}
