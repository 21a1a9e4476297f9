package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/drawbridge/drawbridge/bridge/web"
)

var (
	// variable matches any ${...}, even one that is escaped as $${...} or is not closed.
	variable = regexp.MustCompile(`\$?\$\{[^}]*\}?`)
	// reference matches a valid one. Its groups are "secret:name", or else a variable's name and any ":-default".
	reference = regexp.MustCompile(`^\$\{(?:(secret:[\w.-]+)|([A-Za-z_]\w*)(:-[^{]*)?)\}$`)
	notWord   = regexp.MustCompile(`\W`)
)

// secretPrefix starts the name of the variable that overrides a stored secret.
const secretPrefix = "DRAWBRIDGE_SECRET_"

// An expansion fills in the variables of one entry of a config. On the way it collects the entry's secrets, its
// destination and its faults.
type expansion struct {
	origin origin
	// at is the entry's dotted path.
	at string
	// path makes a file's path absolute.
	path func(string) string
	// storedSecret may be nil.
	storedSecret func(name string) (string, error)

	// secrets are the values to redact.
	secrets []string
	// privateFiles are those that no workspace may reach.
	privateFiles []string
	// destination says where the entry's calls go, with one text for each value in the order of expansion. Approvals
	// are tied to it, so neither that order nor the form of those texts may change.
	destination []string

	// err is the first fault that is neither of the two below.
	err error
	// missingSecrets has an error for each secret or certificate that could not be had, and unsetVariables for each
	// variable.
	missingSecrets, unsetVariables error
}

func (e *expansion) fail(field, format string, args ...any) {
	if e.err == nil {
		e.err = e.errorf(field, format, args...)
	}
}

func (e *expansion) errorf(field, format string, args ...any) error {
	return e.origin.errorf(joinPath(e.at, field), format, args...)
}

// fault returns why the values cannot be used. Variables that are not set come first, since any other fault may follow
// from them.
func (e *expansion) fault() error { return cmp.Or(e.unsetVariables, e.missingSecrets, e.err) }

// expand fills in the value of one field.
func (e *expansion) expand(field, text string) string { return e.expandNamed(field, "", text) }

// expandSecret fills in the value of a field that holds a credential.
func (e *expansion) expandSecret(field, text string) string {
	return e.expandNamed(field, "secret", text)
}

func (e *expansion) expandList(field string, values []string) (expanded []string) {
	for _, value := range values {
		expanded = append(expanded, e.expand(field, value))
	}
	return expanded
}

func (e *expansion) expandMap(field string, values map[string]string) map[string]string {
	expanded := map[string]string{}
	for _, key := range sortedKeys(values) {
		expanded[key] = e.expandNamed(field+"."+key, key, values[key])
	}
	return expanded
}

// expandNamed fills in one value. key is its name if it is in env or headers, and is otherwise empty.
//
// A value counts toward the destination unless its name mentions a credential, even if it
// is redacted: ${CRM_HOST} may be all that tells staging from production.
func (e *expansion) expandNamed(field, key, text string) string {
	destination := text
	expanded := variable.ReplaceAllStringFunc(text, func(match string) string {
		isEscaped := strings.HasPrefix(match, "$$")
		if isEscaped {
			return match[1:]
		}
		name, value := e.lookup(field, match)
		if isSecretVariable(name, value, key) {
			e.secrets = append(e.secrets, value)
		}
		if !sensitive.MatchString(name) {
			destination += "\x00" + value
		}
		return value
	})

	if sensitive.MatchString(key) && !filepath.IsAbs(expanded) {
		destination = ""
	}
	if isSecret(key, expanded) {
		_, credential, _ := strings.Cut(expanded, " ") // after a scheme such as Bearer
		e.secrets = append(e.secrets, cmp.Or(credential, expanded))
	}
	if u, err := url.Parse(expanded); err == nil && u.Host != "" {
		destination += "\x00" + u.Host + u.Path // even if the whole URL is a secret
		e.secrets = append(e.secrets, secretsInURL(u)...)
	}
	e.destination = append(e.destination, fmt.Sprintf("%q %q", field, destination))
	return expanded
}

// isSecretVariable reports whether a variable's value is to be redacted. key is the name in env or headers under which
// the value is passed on, or is empty.
func isSecretVariable(name, value, key string) bool {
	isStored := strings.HasPrefix(name, secretPrefix)
	isPassedOnAsSecret := key != "" && (isSecret(key, value) || looksSecret(name, value))
	return isStored || isPassedOnAsSecret || isSecret(name, value)
}

func secretsInURL(u *url.URL) (secrets []string) {
	if password, ok := u.User.Password(); ok {
		secrets = append(secrets, password)
	}
	for name, values := range u.Query() {
		if isSecret(name, values[0]) {
			secrets = append(secrets, values...)
		}
	}
	return secrets
}

// lookup returns the value of one ${...}, and the name of its environment variable. A secret has such a variable too,
// which overrides the stored value.
func (e *expansion) lookup(field, match string) (name, value string) {
	groups := reference.FindStringSubmatch(match)
	if groups == nil {
		e.fail(field, "%s is neither ${VARIABLE}, ${VARIABLE:-default} nor ${secret:name}; "+
			"write $${ for a literal ${", match)
		return "", ""
	}
	name = groups[2]
	secretName, isStored := strings.CutPrefix(groups[1], "secret:")
	if isStored {
		name = secretVariable(secretName)
	}
	fallback, hasFallback := strings.CutPrefix(groups[3], ":-")

	value, isSet := os.LookupEnv(name)
	switch {
	case hasFallback:
		return name, cmp.Or(value, fallback)
	case isSet:
		return name, value
	case isStored && e.storedSecret != nil:
		value, err := e.storedSecret(secretName)
		if err != nil {
			e.missingSecrets = errors.Join(e.missingSecrets, e.errorf(field, "%v", err))
		}
		return name, value
	}
	e.unsetVariables = errors.Join(e.unsetVariables, e.errorf(field, "the environment variable %s is not set", name))
	return name, ""
}

func secretVariable(name string) string {
	return secretPrefix + strings.ToUpper(notWord.ReplaceAllString(name, "_"))
}

// expandURL fills in an address and checks it. Its fault does not quote the address, which may hold a secret.
func (e *expansion) expandURL(field, address string) string {
	address = e.expand(field, address)
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || !hasWebScheme(u) {
		e.fail(field, "must be an http:// or https:// URL")
	}
	return address
}

// expandAccess fills in headers, OAuth and TLS settings. Its faults quote no value that may hold a secret.
func (e *expansion) expandAccess(access Access) Access {
	access.Headers = e.expandMap("headers", access.Headers)
	for name, value := range access.Headers {
		if !httpguts.ValidHeaderFieldValue(value) {
			e.fail("headers."+name, "holds a line break or another control character")
		}
	}
	if access.OAuth != nil {
		access.OAuth = e.expandOAuth(*access.OAuth)
	}
	if access.TLS != nil {
		access.TLS = e.expandTLS(*access.TLS)
	}
	return access
}

// expandTLS finds and loads the files. One that cannot be used counts as a missing secret, so that a reviewer who may
// not read it can still decide.
func (e *expansion) expandTLS(given web.TLS) *web.TLS {
	file := func(field, path string) string {
		if path = e.expand(field, path); path == "" {
			return ""
		}
		if strings.Contains(path, "-----BEGIN") {
			e.secrets = append(e.secrets, path)
			e.fail(field, "must be the path of a file, not its content")
			return ""
		}
		return e.path(path)
	}
	files := &web.TLS{CA: file("tls.ca", given.CA), Cert: file("tls.cert", given.Cert), Key: file("tls.key", given.Key)}
	files.Key = cmp.Or(files.Key, files.Cert)
	e.privateFiles = append(e.privateFiles, files.Key)
	if e.err != nil || e.unsetVariables != nil {
		return files
	}
	if err := files.Load(); err != nil {
		e.missingSecrets = errors.Join(e.missingSecrets, e.errorf("tls", "%v", err))
	}
	return files
}
