// Package api is what MCP, HTTP, the pages and the command have in common: the requests that they take, and what
// they may say of an error. It holds no state.
package api

import "net/http"

// PagesPath is where the pages are, under a host's address.
const PagesPath = "/review"

// ReviewURL returns the page of an action under a host's address. It returns "" if there is no address.
func ReviewURL(address, actionID string) string {
	if address == "" {
		return ""
	}
	return address + PagesPath + "/actions/" + actionID
}

// BaseURL returns the address by which a request's sender reaches the server, given the config's serve.url or "".
func BaseURL(configured string, r *http.Request) string {
	switch {
	case configured != "":
		return configured
	case r.TLS != nil:
		return "https://" + r.Host
	}
	return "http://" + r.Host
}
