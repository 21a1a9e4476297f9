package config

import (
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// A Resolved is a server with its variables filled in and its paths absolute.
type Resolved struct {
	Server
	// Destination says where its calls go. It stays the same when a secret is rotated.
	Destination string
	// Secrets are the values to redact.
	Secrets []string
}

var (
	variable  = regexp.MustCompile(`\$?\$\{[^}]*\}?`)
	reference = regexp.MustCompile(`^\$\{(secret:[\w.-]+|[A-Za-z_]\w*)\}$`)
	sensitive = regexp.MustCompile(`(?i)secret|token|passw|credential|authorization|cookie|apikey|(^|[_-])(key|pat|pass|pwd|auth)$`)
	notWord   = regexp.MustCompile(`\W`)
)

// Resolve fills in a server's ${VARIABLE} and ${secret:name} references from the environment.
func (c Config) Resolve(name string) (Resolved, error) {
	s := c.Servers[name]
	e := &expansion{origin: c.origin, at: "servers." + name + "."}
	r := Resolved{Server: s}
	r.Command, r.Dir, r.URL = e.expand("command", "", s.Command), e.expand("cwd", "", s.Dir), e.expand("url", "", s.URL)
	r.Args = nil
	for _, arg := range s.Args {
		r.Args = append(r.Args, e.expand("args", "", arg))
	}
	r.Env, r.Headers = e.expandAll("env", s.Env), e.expandAll("headers", s.Headers)
	if s.URL != "" {
		e.checkHTTP(r.URL, r.Headers)
	} else if r.Dir = c.path(r.Dir); strings.ContainsAny(r.Command, `/\`) {
		r.Command = c.path(r.Command)
	}
	r.Secrets, r.Destination = e.secrets, strings.Join(append(e.destination, r.Dir), "\n")
	return r, e.err
}

type expansion struct {
	origin      origin
	at          string
	secrets     []string
	destination []string
	err         error // the first
}

func (e *expansion) fail(field, format string, args ...any) {
	if e.err == nil {
		e.err = e.origin.errorf(e.at+field, format, args...)
	}
}

func (e *expansion) expandAll(field string, values map[string]string) map[string]string {
	expanded := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		expanded[key] = e.expand(field+"."+key, key, values[key])
	}
	return expanded
}

// expand fills in one value. key is its name, if it is in env or headers.
//
// A value that only might be secret is redacted and still counts toward the
// destination: ${CRM_HOST} may be all that tells staging from production.
func (e *expansion) expand(field, key, text string) string {
	shown := text
	expanded := variable.ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasPrefix(match, "$$") {
			return match[1:]
		}
		name, value := e.lookup(field, match)
		if sensitive.MatchString(name) || key != "" && !filepath.IsAbs(value) {
			e.secrets = append(e.secrets, value)
		}
		if !sensitive.MatchString(name) {
			shown += "\x00" + value
		}
		return value
	})
	if sensitive.MatchString(key) && !filepath.IsAbs(expanded) {
		_, credential, _ := strings.Cut(expanded, " ") // after a scheme such as Bearer
		e.secrets, shown = append(e.secrets, credential), ""
		if credential == "" {
			e.secrets = append(e.secrets, expanded)
		}
	}
	if u, err := url.Parse(expanded); err == nil && u.Host != "" {
		shown += "\x00" + u.Host + u.Path // even if the whole URL is a secret
		if password, ok := u.User.Password(); ok {
			e.secrets = append(e.secrets, password)
		}
		for name, values := range u.Query() {
			if sensitive.MatchString(name) {
				e.secrets = append(e.secrets, values...)
			}
		}
	}
	e.destination = append(e.destination, fmt.Sprintf("%q %q", field, shown))
	return expanded
}

func (e *expansion) lookup(field, match string) (name, value string) {
	parts := reference.FindStringSubmatch(match)
	if parts == nil {
		e.fail(field, "%s is neither ${VARIABLE} nor ${secret:name}; write $${ for a literal ${", match)
		return "", ""
	}
	name = parts[1]
	if secret, ok := strings.CutPrefix(name, "secret:"); ok {
		name = secretVariable(secret)
	}
	value, ok := os.LookupEnv(name)
	if !ok {
		e.fail(field, "the environment variable %s is not set", name)
	}
	return name, value
}

func secretVariable(name string) string {
	return "DRAWBRIDGE_SECRET_" + strings.ToUpper(notWord.ReplaceAllString(name, "_"))
}

// checkHTTP quotes no value, since any may hold a secret.
func (e *expansion) checkHTTP(address string, headers map[string]string) {
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		e.fail("url", "must be an http:// or https:// URL")
	}
	for name, value := range headers {
		if !httpguts.ValidHeaderFieldValue(value) {
			e.fail("headers."+name, "holds a line break or another control character")
		}
	}
}
