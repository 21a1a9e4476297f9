package openapi

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/bridge/web"
)

var loopback = web.Guard{Allow: []web.Allowance{web.Loopback}}

// A received is a request as the server saw it.
type received struct {
	*http.Request
	body string
}

// A bench is a source in front of a server that notes its requests.
type bench struct {
	*testing.T
	source *Source
	url    string

	mu       sync.Mutex
	requests []received
}

// newBench takes what follows the host in the owner's URL. answer may be nil.
func newBench(t *testing.T, base string, answer http.HandlerFunc) *bench {
	b := &bench{T: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		b.mu.Lock()
		b.requests = append(b.requests, received{r, string(body)})
		b.mu.Unlock()
		if answer != nil {
			answer(w, r)
		}
	}))
	t.Cleanup(server.Close)
	b.url = server.URL
	withPassword := strings.Replace(server.URL, "//", "//owner:password@", 1)
	service := New(Config{Name: "s", URL: withPassword + base, Headers: []string{"X-Api-Key"}, MaxReply: 1 << 20})
	b.source = service.Open(web.New(web.Options{Guard: loopback}))
	t.Cleanup(b.source.Close)
	return b
}

func (b *bench) received() []received {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.requests
}

// request returns a call to the one operation of a path.
func (b *bench) request(path, item, arguments string) tool.Request {
	b.Helper()
	set, err := toolsOf(b.Context(), []byte(describing(fmt.Sprintf("  %q: %s", path, item))), b.source.service.ownersParameters())
	if err != nil {
		b.Fatal(err)
	}
	return tool.Request{Name: set.tools[0].Name, InputSchema: set.tools[0].InputSchema, Arguments: []byte(arguments)}
}

// send makes a call, and checks that the server gets the request that a reviewer would be shown.
func (b *bench) send(request tool.Request) received {
	b.Helper()
	shown, refused := b.source.Describe(request, nil)
	if refused != nil {
		b.Fatal(refused)
	}
	if _, failure := b.source.Call(b.Context(), request); failure != nil {
		b.Fatal(failure)
	}
	all := b.received()
	last := all[len(all)-1]
	equal(b, last.Method+" http://"+last.Host+last.RequestURI, shown)
	return last
}

// refuse checks that a call is refused both before its review and after it, and that nothing is sent.
func (b *bench) refuse(request tool.Request, want string) {
	b.Helper()
	before := len(b.received())
	_, refused := b.source.Describe(request, nil)
	_, failure := b.source.Call(b.Context(), request)
	if refused == nil || failure == nil {
		b.Errorf("%s is accepted", request.Arguments)
		return
	}
	contains(b, refused, want)
	equal(b, *refused, tool.Error{Kind: tool.InvalidArguments, Fate: tool.NotSent, Message: failure.Message})
	equal(b, len(b.received()), before)
}

func TestStyles(t *testing.T) {
	b := newBench(t, "/v1/", nil)
	const list, object = `["a b", 9007199254740993, true]`, `{"z": "1,2", "a": 0.10, "gone": null}`
	for _, c := range []struct{ parameter, value, want string }{
		{"in: path", `"é?#;&=+@: 100%"`, "/%C3%A9%3F%23%3B%26%3D%2B%40%3A%20100%25"},
		{"in: path", `123456789012345678901234567890`, "/123456789012345678901234567890"},
		{"in: path", `".hidden"`, "/.hidden"},
		{"in: path", list, "/a%20b,9007199254740993,true"},
		{"in: path", object, "/z,1%2C2,a,0.10"},
		{"in: path, explode: true", object, "/z=1%2C2,a=0.10"},
		{"in: path, style: label", list, "/.a%20b,9007199254740993,true"},
		{"in: path, style: label, explode: true", list, "/.a%20b.9007199254740993.true"},
		{"in: path, style: matrix", list, "/;v=a%20b,9007199254740993,true"},
		{"in: path, style: matrix, explode: true", `[1, 2]`, "/;v=1;v=2"},
		{"in: path, style: matrix, explode: true", object, "/;z=1%2C2;a=0.10"},
		{"in: query", `"a&b=c#d/.."`, "/?v=a%26b%3Dc%23d%2F.."},
		{"in: query, allowReserved: true", `"a&b"`, "/?v=a%26b"},
		{"in: query", `""`, "/?v="},
		{"in: query", `null`, "/"},
		{"in: query", `[]`, "/"},
		{"in: query", list, "/?v=a%20b&v=9007199254740993&v=true"},
		{"in: query", object, "/?z=1%2C2&a=0.10"},
		{"in: query, explode: false", list, "/?v=a%20b,9007199254740993,true"},
		{"in: query, explode: false", object, "/?v=z,1%2C2,a,0.10"},
		{"in: query, style: spaceDelimited", `[1, 2]`, "/?v=1%202"},
		{"in: query, style: pipeDelimited", `[1, 2]`, "/?v=1%7C2"},
		{"in: query, style: deepObject", `{"a": {"b": [1]}, "c": 2}`, "/?v%5Ba%5D%5Bb%5D%5B0%5D=1&v%5Bc%5D=2"},
		{"in: query, content: {application/json: {}}", `{"a": [1]}`, "/?v=%7B%22a%22%3A%5B1%5D%7D"},
	} {
		path := "/"
		if strings.HasPrefix(c.parameter, "in: path") {
			path = "/{v}"
		}
		request := b.request(path, "{get: {parameters: [{name: v, "+c.parameter+"}]}}", `{"v": `+c.value+`}`)
		equal(t, b.send(request).RequestURI, "/v1"+c.want)
	}
}

func TestArgumentsGetNamesOfTheirOwn(t *testing.T) {
	b := newBench(t, "?key=1", nil)
	const item = `{put: {requestBody: {content: {application/merge-patch+json: {}}}, parameters: [
      {name: id, in: header}, {name: id, in: query}, {name: body, in: query}, {name: stray, in: path}]}}`
	request := b.request("/a b/{id}:undo", item,
		`{"id": 1, "query_id": 2, "header_id": [3, 4], "query_body": 5, "body": {"n": 1.10, "s": "<é>"}}`)
	got := b.send(request)
	equal(t, got.RequestURI, "/a%20b/1:undo?key=1&id=2&body=5")
	equal(t, got.Header.Get("Id"), "3,4")
	equal(t, got.Header.Get("Content-Type"), "application/merge-patch+json")
	equal(t, got.body, `{"n": 1.10, "s": "<é>"}`)
	_, password, _ := got.BasicAuth()
	equal(t, password, "password")

	request.Arguments = []byte(`{"id": null, "query_id": [1, null], "header_id": null, "body": null}`)
	shown, _ := b.source.Describe(request, []string{"/id", "/query_id/1", "/header_id", "/body"})
	equal(t, shown, "PUT "+b.url+"/a%20b/{id}:undo?key=1&id={query_id}")
}

func TestAnArgumentStaysInItsSegment(t *testing.T) {
	b := newBench(t, "", nil)
	for _, value := range []any{
		nil, "", " ", ".", "..", "...", ".. ", "..;x", ";x", "a/b", "/", "//elsewhere.example", `a\b`, "../admin",
		"%2e%2e", "a%2Fb", "a%5cb", "%252e", "%%32%66", "%u002f", "%c0%af", "．．", "a／b", "‥", "％2f", "a\x00", "a\r\n",
		[]any{}, []any{".."}, []any{"a", ""}, []any{"a", "b/c"}, []any{[]any{1}}, map[string]any{"a/b": 1},
		strings.Repeat("a", maxURL+1),
	} {
		arguments, _ := json.Marshal(map[string]any{"a": value})
		b.refuse(b.request("/items/{a}/notes", "{get: {}}", string(arguments)), `the argument "a" cannot be sent`)
	}
	b.refuse(b.request("/items/{a}", "{get: {}}", `{}`), "missing or empty")
	b.refuse(b.request("/items/{a}{b}", "{get: {}}", `{"a": ".", "b": "."}`), "only dots")
	b.refuse(b.request("/items/{a}{b}", "{get: {}}", `{"a": "%2", "b": "f"}`), "percent-encoded")
	b.refuse(b.request("/items/{a}.{b}", "{get: {}}", `{"a": ".", "b": ""}`), "missing or empty")
	b.refuse(b.request("/items/{a}", "{get: {parameters: [{name: a, in: path, style: label}]}}", `{"a": "."}`), "only dots")
}

func TestAnArgumentCannotSetWhatIsTheOwners(t *testing.T) {
	b := newBench(t, "?api_key=1", nil)
	for in, names := range map[string][]string{
		"header": {
			"Authorization", "host", "Cookie", "Connection", "Transfer-Encoding", "Content-Length", "Upgrade", "TE",
			"Proxy-Authorization", "X-HTTP-Method-Override", "X_HTTP_Method", "X-Forwarded-Host", "X-Original-URL",
			"x-api-key", "X_Api_Key",
		},
		"query":  {"api_key", "_method", "$httpMethod"},
		"cookie": {"session"},
	} {
		for _, name := range names {
			item := fmt.Sprintf("{post: {parameters: [{name: %q, in: %s, required: true}]}}", name, in)
			b.refuse(b.request("/", item, fmt.Sprintf(`{%q: "x"}`, name)), "it has no argument")
		}
	}

	const item = `{post: {parameters: [{name: filter, in: query}, {name: force, in: query}, {name: X-Note, in: header}],
      requestBody: {content: {application/json: {}}}}}`
	for arguments, want := range map[string]string{
		`{"X-Note": "a\r\nHost: elsewhere.example"}`: "line break",
		`{"filter": {"_method": "DELETE"}}`:          "override the request's method",
		`{"filter": {".METHOD": "DELETE"}}`:          "override the request's method",
		`{"body": {"_method": "DELETE"}}`:            "override the request's method",
		`{"filter": {"api_key": 2}}`:                 "another parameter",
		`{"filter": {"Force[]": true}}`:              "another parameter",
	} {
		b.refuse(b.request("/", item, arguments), want)
	}
}

func TestBodies(t *testing.T) {
	b := newBench(t, "", nil)
	taking := func(content, body string) tool.Request {
		return b.request("/", "{post: {requestBody: {content: {"+content+"}}}}", `{"body": `+body+`}`)
	}
	const form = formType + ": {encoding: {meta: {style: deepObject}, csv: {explode: false}}}"
	for _, c := range []struct{ content, body, wantType, want string }{
		{"'*/*': {}", `[9007199254740993]`, jsonType, `[9007199254740993]`},
		{"application/json: {}", `null`, "", ""},
		{"text/markdown: {}", `"# é\n"`, "text/markdown", "# é\n"},
		{"application/xml: {schema: {type: object}}", `"<a/>"`, "application/xml", "<a/>"},
		{form, `{"a": "x&y", "b": [1, 2], "c": null, "d": {"e": 1}, "meta": {"k": "v"}, "csv": [1, 2]}`, formType,
			"a=x%26y&b=1&b=2&d=%7B%22e%22%3A1%7D&meta%5Bk%5D=v&csv=1,2"},
	} {
		got := b.send(taking(c.content, c.body))
		equal(t, got.Header.Get("Content-Type"), c.wantType)
		equal(t, got.body, c.want)
	}
	b.refuse(taking(form, `[1]`), "must be an object")
	b.refuse(taking(form, `{"_method": "DELETE"}`), "override")
	b.refuse(taking(form, `{"meta": {"a][b": 1}}`), "square bracket")
	b.refuse(taking(form, `{"`+strings.Repeat("a", 1<<20)+`": [`+strings.Repeat("1,", 1e5)+`1]}`), "once it is encoded")
	b.refuse(taking("text/plain: {}", `1`), "must be a string")
}

func TestReplies(t *testing.T) {
	for _, c := range []struct {
		method, mediaType, body, want string
		status                        int
	}{
		{"get", "application/problem+json", `{"id": 9007199254740993}`, `{"id": 9007199254740993}`, 200},
		{"delete", jsonType, "", "null", 204},
		{"get", "text/plain", "0017", `"0017"`, 200},
		{"get", "text/csv", "17", `"17"`, 200},
		{"get", "text/csv; charset=latin1", "\xe9", `"data":"6Q=="`, 200},
		{"get", "image/png", "abc", `[{"type":"resource","mimeType":"image/png","data":"YWJj"}]`, 200},
		{"head", "image/png", "", `"content-type":"image/png"`, 200},
		{"get", jsonType, `{"detail": "gone"}`, `HTTP 404 Not Found: {"detail": "gone"}`, 404},
		{"get", jsonType, "", "HTTP 302 Found, which points to ORIGIN/next; redirects are not followed", 302},
	} {
		b := newBench(t, "", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", c.mediaType)
			w.Header().Set("Set-Cookie", "session=password")
			w.Header().Set("Location", "/next")
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		})
		value, failure := b.source.Call(t.Context(), b.request("/", "{"+c.method+": {}}", "{}"))
		got := string(value.JSON)
		if failure != nil {
			got = failure.Message
		}
		contains(t, got, strings.Replace(c.want, "ORIGIN", b.url, 1))
		equal(t, strings.Contains(got, "password") || strings.Contains(got, "config"), false)
		equal(t, len(b.received()), 1)
	}
}

func TestAnApprovedCallIsNotReplayedOnADeadConnection(t *testing.T) {
	for _, method := range methods {
		b := newBench(t, "", func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/die" {
				panic(http.ErrAbortHandler)
			}
		})
		item := "{" + method + ": {parameters: [{name: Idempotency-Key, in: header}]}}"
		first := b.send(b.request("/live", item, `{}`))
		equal(t, first.TransferEncoding, nil)
		equal(t, first.Header.Get("Content-Length") == "0", strings.HasPrefix(method, "p"))

		_, failure := b.source.Call(t.Context(), b.request("/die", item, `{"Idempotency-Key": "k"}`))
		equal(t, failure.Fate, tool.Uncertain)
		equal(t, len(b.received()), 2)
		equal(t, b.received()[1].RemoteAddr, first.RemoteAddr)
	}
}

func TestAnApprovedCallWithNoBodyWorksOnHTTP2(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, r.Proto, " ", r.Method, " ", len(body))
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	client := web.New(web.Options{Guard: loopback, TLS: &web.TLS{Authorities: authority}})
	b := &bench{T: t, source: New(Config{URL: server.URL, MaxReply: 100}).Open(client)}
	defer b.source.Close()

	for _, method := range []string{"get", "post", "delete"} {
		value, failure := b.source.Call(t.Context(), b.request("/", "{"+method+": {}}", "{}"))
		equal(t, failure, nil)
		equal(t, string(value.JSON), `"HTTP/2.0 `+strings.ToUpper(method)+` 0"`)
	}
}

func TestAccountsShareOneDescription(t *testing.T) {
	var version, downloads atomic.Int32
	b := newBench(t, "", func(w http.ResponseWriter, r *http.Request) {
		etag := fmt.Sprintf(`"%d"`, version.Load())
		if r.Header.Get("If-None-Match") == etag {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		downloads.Add(1)
		w.Header().Set("ETag", etag)
		fmt.Fprint(w, describing(fmt.Sprintf("  /v%d: {get: {}}", version.Load())))
	})
	service := New(Config{SpecURL: b.url, Client: web.New(web.Options{Guard: loopback}), URL: b.url})
	listAtOnce := func(want string) {
		var accounts sync.WaitGroup
		for range 8 {
			accounts.Go(func() {
				source := service.Open(web.New(web.Options{}))
				defer source.Close()
				tools, _, err := source.List(t.Context())
				equal(t, err, nil)
				equal(t, (&toolset{tools: tools}).names(), []string{want})
			})
		}
		accounts.Wait()
	}
	listAtOnce("get_v0")
	version.Add(1)
	listAtOnce("get_v1")
	equal(t, downloads.Load(), 2)
}

func TestADescriptionThatCannotBeHadSaysWhy(t *testing.T) {
	b := newBench(t, "", func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/here", http.StatusMovedPermanently)
		case "/huge":
			_, _ = w.Write(make([]byte, maxSize+1))
		default:
			http.NotFound(w, r)
		}
	})
	client := web.New(web.Options{Guard: loopback})
	for want, config := range map[string]Config{
		"write `spec: " + b.url + "/here`": {SpecURL: b.url + "/moved", Client: client},
		"over 32 MiB":                      {SpecURL: b.url + "/huge", Client: client},
		"HTTP 404":                         {SpecURL: b.url, Client: client},
		"is not a file":                    {File: t.TempDir()},
		"missing.yaml":                     {File: "missing.yaml"},
	} {
		_, _, err := New(config).Open(client).List(t.Context())
		contains(t, err, want)
	}
}
