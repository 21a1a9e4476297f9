package httpserver

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/internal/api"
)

// A Route is one entry in the list that both the server and its OpenAPI document are made from.
type Route struct {
	// Method is empty for any.
	Method, Path, Summary string
	// A route is Public, or else needs a token whose identity has one of Roles.
	Public bool
	Roles  []tool.Role

	// in is the type of the query of a GET, or of the body of a POST.
	in reflect.Type
	// out is the type of the reply's JSON. A reply that is not JSON has a media type.
	out   reflect.Type
	media string
	serve handler
}

// A handler answers a request, or returns an error before it has begun to. The session is nil on a public route.
type handler func(w http.ResponseWriter, r *http.Request, session *host.Session) error

// raw makes a route whose handler reads the request and writes the reply itself. pattern is as in [http.ServeMux].
func raw(pattern, summary string, roles []tool.Role, serve handler) Route {
	method, path, hasMethod := strings.Cut(pattern, " ")
	if !hasMethod {
		method, path = "", pattern
	}
	return Route{Method: method, Path: path, Summary: summary, Roles: roles, serve: serve}
}

// public makes a raw route that needs no token.
func public(pattern, summary string, serve handler) Route {
	route := raw(pattern, summary, nil, serve)
	route.Public = true
	return route
}

func (r Route) giving(media string) Route {
	r.media = media
	return r
}

func (r Route) givingJSON(out reflect.Type) Route {
	r.out = out
	return r
}

// none is the request or the reply of a typed route that has nothing to say.
type none struct{}

// An operation is the handler of a typed route. id is the path's one variable.
type operation[In, Out any] func(ctx context.Context, session *host.Session, id string, in In) (Out, error)

// typed makes a route that takes and gives JSON.
func typed[In, Out any](pattern, summary string, roles []tool.Role, do operation[In, Out]) Route {
	route := raw(pattern, summary, roles, do.serve).givingJSON(reflect.TypeFor[Out]())
	route.in = reflect.TypeFor[In]()
	return route
}

func (do operation[In, Out]) serve(w http.ResponseWriter, r *http.Request, session *host.Session) error {
	var in In
	if err := read(r, &in); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), api.MaxWait)
	defer cancel()
	ctx, cancel = untilStopping(ctx, r)
	defer cancel()
	out, err := do(ctx, session, r.PathValue("id"), in)
	if err != nil {
		return err
	}
	return send(w, http.StatusOK, out)
}

// read decodes the body of a POST, or the query of any other request. It refuses a field that it does not know, so
// that a misspelt "rows" cannot mean every row.
func read(r *http.Request, into any) error {
	var body io.Reader = r.Body
	if r.Method != http.MethodPost {
		body = strings.NewReader(queryAsJSON(r, reflect.TypeOf(into).Elem()))
	} else if r.URL.RawQuery != "" {
		return actions.Errorf(host.ErrInvalid, "this route takes its arguments as a JSON body, and none in the URL")
	}

	decoder := json.NewDecoder(body)
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if err == nil && decoder.More() {
		err = errors.New("there is text after the JSON")
	}
	if isEmpty := errors.Is(err, io.EOF); err != nil && !isEmpty {
		return actions.Errorf(host.ErrInvalid, "the request cannot be read: %w", err)
	}
	return nil
}

// queryAsJSON makes an object of a query. A value is a string, unless it is JSON and its field in t is no string.
func queryAsJSON(r *http.Request, t reflect.Type) string {
	query := r.URL.Query()
	object := map[string]any{}
	for name := range query {
		object[name] = query.Get(name)
	}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if value := []byte(query.Get(name)); field.Type.Kind() != reflect.String && json.Valid(value) {
			object[name] = json.RawMessage(value)
		}
	}
	data, _ := json.Marshal(object) // each value is a string or valid JSON
	return string(data)
}

// send writes a value as JSON. It returns only an error that comes before the reply has begun.
func send(w http.ResponseWriter, status int, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(data, '\n')) // it fails only if the client has gone
	return nil
}

func sendBytes(w http.ResponseWriter, media string, data []byte) {
	w.Header().Set("Content-Type", media)
	_, _ = w.Write(data) // it fails only if the client has gone
}
