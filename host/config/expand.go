package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/drawbridge/drawbridge/bridge/web"
)

var (
	variable  = regexp.MustCompile(`\$?\$\{[^}]*\}?`)
	reference = regexp.MustCompile(`^\$\{(?:(secret:[\w.-]+)|([A-Za-z_]\w*)(:-[^{]*)?)\}$`)
	notWord   = regexp.MustCompile(`\W`)
)

// secretPrefix starts the name of the variable that overrides a stored secret.
const secretPrefix = "DRAWBRIDGE_SECRET_"

// An expansion fills in the variables of one part of a config.
type expansion struct {
	origin      origin
	at          string
	secret      func(name string) (string, error)
	secrets     []string
	destination []string
	err         error // the first
	missing     error // the secrets that could not be had
	unset       error // the variables that are not set
}

func (e *expansion) fail(field, format string, args ...any) {
	if e.err == nil {
		e.err = e.errorf(field, format, args...)
	}
}

func (e *expansion) errorf(field, format string, args ...any) error {
	return e.origin.errorf(strings.TrimPrefix(e.at+"."+field, "."), format, args...)
}

// fault returns why the values cannot be used. Any other fault may follow from a variable that is not set.
func (e *expansion) fault() error { return cmp.Or(e.unset, e.err) }

func (e *expansion) expandMap(field string, values map[string]string) map[string]string {
	expanded := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		expanded[key] = e.expand(field+"."+key, key, values[key])
	}
	return expanded
}

// expand fills in one value. key is its name, if it is in env or headers.
//
// A value counts toward the destination unless its name mentions a credential, even if it
// is redacted: ${CRM_HOST} may be all that tells staging from production.
func (e *expansion) expand(field, key, text string) string {
	shown := text
	expanded := variable.ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasPrefix(match, "$$") {
			return match[1:]
		}
		name, value := e.lookup(field, match)
		isStored := strings.HasPrefix(name, secretPrefix)
		isPassedOn := key != "" && (isSecret(key, value) || looksSecret(name, value))
		if isStored || isPassedOn || isSecret(name, value) {
			e.secrets = append(e.secrets, value)
		}
		if !sensitive.MatchString(name) {
			shown += "\x00" + value
		}
		return value
	})
	if sensitive.MatchString(key) && !filepath.IsAbs(expanded) {
		shown = ""
	}
	if isSecret(key, expanded) {
		_, credential, _ := strings.Cut(expanded, " ") // after a scheme such as Bearer
		e.secrets = append(e.secrets, cmp.Or(credential, expanded))
	}
	if u, err := url.Parse(expanded); err == nil && u.Host != "" {
		shown += "\x00" + u.Host + u.Path // even if the whole URL is a secret
		if password, ok := u.User.Password(); ok {
			e.secrets = append(e.secrets, password)
		}
		for name, values := range u.Query() {
			if isSecret(name, values[0]) {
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
		e.fail(field, "%s is neither ${VARIABLE}, ${VARIABLE:-default} nor ${secret:name}; "+
			"write $${ for a literal ${", match)
		return "", ""
	}
	name = cmp.Or(parts[1], parts[2])
	secret, isStored := strings.CutPrefix(name, "secret:")
	if isStored {
		name = secretVariable(secret)
	}
	value, ok := os.LookupEnv(name)
	fallback, hasFallback := strings.CutPrefix(parts[3], ":-")
	switch {
	case hasFallback:
		value = cmp.Or(value, fallback)
	case ok:
	case isStored && e.secret != nil:
		var err error
		if value, err = e.secret(secret); err != nil {
			e.missing = errors.Join(e.missing, e.errorf(field, "%v", err))
		}
	default:
		e.unset = errors.Join(e.unset, e.errorf(field, "the environment variable %s is not set", name))
	}
	return name, value
}

func secretVariable(name string) string {
	return secretPrefix + strings.ToUpper(notWord.ReplaceAllString(name, "_"))
}

// url and access quote no value in an error, since any may hold a secret.
func (e *expansion) url(field, address string) string {
	address = e.expand(field, "", address)
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		e.fail(field, "must be an http:// or https:// URL")
	}
	return address
}

func (e *expansion) access(a Access) Access {
	a.Headers = e.expandMap("headers", a.Headers)
	for name, value := range a.Headers {
		if !httpguts.ValidHeaderFieldValue(value) {
			e.fail("headers."+name, "holds a line break or another control character")
		}
	}
	if o := a.OAuth; o != nil {
		a.OAuth = &web.OAuth{
			TokenURL: e.url("oauth.token_url", o.TokenURL), ClientID: e.expand("oauth.client_id", "", o.ClientID),
			ClientSecret: e.expand("oauth.client_secret", "secret", o.ClientSecret), Scopes: e.expandList("oauth.scopes", o.Scopes),
			Resource: e.expand("oauth.resource", "", o.Resource), Audience: e.expand("oauth.audience", "", o.Audience),
		}
	}
	return a
}

func (e *expansion) expandList(field string, values []string) (expanded []string) {
	for _, value := range values {
		expanded = append(expanded, e.expand(field, "", value))
	}
	return expanded
}
