// Command example-gateway puts MCP servers behind a gateway, to try Drawbridge's gateway provider against.
package main

import (
	"errors"
	"flag"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/bridge/gateway/example"
)

func main() {
	users := map[string][]string{}
	gateway := &example.Gateway{
		ClientID:     "drawbridge",
		ClientSecret: os.Getenv("GATEWAY_SECRET"),
		TokenLife:    time.Hour,
		Plugins:      map[string]http.Handler{},
		Enabled:      func(user, plugin string) bool { return slices.Contains(users[user], plugin) },
	}

	address := flag.String("listen", "127.0.0.1:8700", "the `address` to serve on")
	flag.Func("plugin", "`ID=URL` of a streamable HTTP MCP server; may be repeated", func(text string) error {
		id, to, _ := strings.Cut(text, "=")
		target, err := url.Parse(to)
		if err != nil || target.Host == "" {
			return errors.New("give ID=URL")
		}
		gateway.Plugins[id] = proxyTo(target)
		return nil
	})
	flag.Func("user", "`NAME=ID,ID` of an identity and its plugins; may be repeated", func(text string) error {
		name, plugins, _ := strings.Cut(text, "=")
		users[name] = strings.Split(plugins, ",")
		return nil
	})
	flag.Parse()
	if gateway.ClientSecret == "" {
		log.Fatal(`set GATEWAY_SECRET to the secret of the client "drawbridge"`)
	}

	log.Printf("the inventory is at http://%s/plugins, and tokens at /token", *address)
	server := &http.Server{Addr: *address, Handler: gateway.Handler(), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}

// proxyTo passes each request to exactly the target, whatever its own path was.
func proxyTo(target *url.URL) http.Handler {
	return &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL = new(*target)
		r.Out.Host = ""
	}}
}
