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

func (r *Result) open() {
	var object map[string]json.RawMessage
	var list []json.RawMessage
	if r.opened = true; json.Unmarshal(r.JSON, &object) != nil {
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
	for _, step := range path {
		if !r.opened {
			r.open()
		}
		name, isName := step.(string)
		index, _ := step.(float64)
		switch n := len(r.list); {
		case isName && r.object[name] != nil:
			r = r.object[name]
		case !isName && -float64(n) <= index && index < float64(n):
			r = r.list[(int(index)+n)%n]
		default:
			return nil
		}
	}
	return bytes.TrimSpace(r.JSON)
}

// Lookup returns the JSON at one path in a value, or nil.
func Lookup(value json.RawMessage, path []any) json.RawMessage {
	return (&Result{JSON: value}).At(path)
}
