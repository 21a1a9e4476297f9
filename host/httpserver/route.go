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
)

// A Route is one entry in the table that both the server and its OpenAPI document are made from.
type Route struct {
	// Method is empty for any.
	Method, Path, Summary string
	// A route is Public, or else needs a token whose identity has one of Roles.
	Public bool
	Roles  []tool.Role

	// in is the query of a GET, or the body of a POST. out is the reply's JSON, or else media is its type.
	in, out reflect.Type
	media   string
	serve   func(w http.ResponseWriter, r *http.Request, s *host.Session) error
}

// Routes returns the table.
func (s *Server) Routes() []Route { return s.routes() }

type none struct{}

// api makes a route that takes and gives JSON. id is the path's one variable.
func api[In, Out any](pattern, summary string, roles []tool.Role, handle func(ctx context.Context, s *host.Session, id string, in In) (Out, error)) Route {
	method, path, _ := strings.Cut(pattern, " ")
	return Route{Method: method, Path: path, Summary: summary, Roles: roles, in: reflect.TypeFor[In](), out: reflect.TypeFor[Out](),
		serve: func(w http.ResponseWriter, r *http.Request, s *host.Session) error {
			var in In
			if err := read(r, &in); err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(r.Context(), host.MaxWait)
			defer cancel()
			defer context.AfterFunc(stopping(r), cancel)()
			out, err := handle(ctx, s, r.PathValue("id"), in)
			if err != nil {
				return err
			}
			return send(w, http.StatusOK, out)
		}}
}

func nameOf(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

// read refuses what it does not know, so that a misspelt "rows" cannot mean every row.
func read(r *http.Request, into any) error {
	var body io.Reader = r.Body
	if r.Method != http.MethodPost {
		body = strings.NewReader(queryAsJSON(r, reflect.TypeOf(into).Elem()))
	} else if r.URL.RawQuery != "" {
		return actions.Errorf(host.ErrInvalid, "this route takes its arguments as a JSON body, and none in the URL")
	}
	dec := json.NewDecoder(body)
	dec.DisallowUnknownFields()
	err := dec.Decode(into)
	if err == nil && dec.More() {
		err = errors.New("there is text after the JSON")
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return actions.Errorf(host.ErrInvalid, "the request cannot be read: %w", err)
	}
	return nil
}

func queryAsJSON(r *http.Request, t reflect.Type) string {
	object := map[string]any{}
	for name := range r.URL.Query() {
		object[name] = r.URL.Query().Get(name)
	}
	for field := range t.Fields() {
		if text, given := object[nameOf(field)].(string); given && field.Type.Kind() != reflect.String && json.Valid([]byte(text)) {
			object[nameOf(field)] = json.RawMessage(text)
		}
	}
	data, _ := json.Marshal(object) // each value is a string or valid JSON
	return string(data)
}
