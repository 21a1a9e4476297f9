package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// The secret store takes no shorter value, and no longer name.
const minSecret, maxSecretName = 6, 100

var (
	// Each of these finds a credential inside a longer value. Its last group is the credential.
	urlPassword  = regexp.MustCompile(`://[^/\s:@]*:([^/\s@]+)@`)
	afterScheme  = regexp.MustCompile(`(?i)(?:\bbearer|authorization"?: ?"?(?:basic|token|bot)) ([^\s"]+)`)
	urlParameter = regexp.MustCompile(`[?&]([\w.-]+)=([^&#\s]+)`)
	longSegment  = regexp.MustCompile(`/([\w=-]{24,})`)

	leadingScheme = regexp.MustCompile(`(?i)^(basic|token|bot) `)
	namedArgument = regexp.MustCompile(`^(?:--(?:env|header)=)?-*([\w.-]+)(?:=|: ?)(.+)$`)
)

// An extraction takes the credentials out of one imported server.
type extraction struct {
	*importer
	server string
}

// withoutSecrets returns a server that refers to its credentials, and puts those in Secrets.
func (in *importer) withoutSecrets(name string, s Server) Server {
	x := extraction{in, name}
	s.URL = x.fromParts("url", s.URL)
	s.URL = longSegment.ReplaceAllStringFunc(s.URL, func(segment string) string { // some hosts put the key in the path
		if !looksGenerated(segment) {
			return segment
		}
		return "/" + x.store("url", segment[1:])
	})
	for _, values := range []map[string]string{s.Env, s.Headers} {
		for _, key := range slices.Sorted(maps.Keys(values)) {
			values[key] = x.fromValue(key, values[key])
		}
	}
	flag := ""
	for i, arg := range s.Args {
		s.Args[i] = x.fromArgument(flag, arg)
		flag = ""
		if strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") {
			flag = strings.TrimLeft(arg, "-")
		}
	}
	return s
}

// fromArgument takes the flag that comes before the argument, or "".
func (x extraction) fromArgument(flag, arg string) string {
	named := namedArgument.FindStringSubmatch(arg)
	switch {
	case isSecret(flag, arg) && !strings.HasPrefix(arg, "-"):
		return x.fromValue(flag, arg)
	case named != nil && isSecret(named[1], named[2]):
		return strings.TrimSuffix(arg, named[2]) + x.fromValue(named[1], named[2])
	}
	return x.fromParts("argument", arg)
}

// fromValue takes out only the credential where it can tell which part that is.
func (x extraction) fromValue(key, value string) string {
	rest := x.fromParts(key, value)
	isWhole := rest == value && (isSecret(key, value) || looksSecret(key, value))
	if isWhole {
		scheme := leadingScheme.FindString(value)
		return scheme + x.store(key, value[len(scheme):])
	}
	return rest
}

func (x extraction) fromParts(key, value string) string {
	for _, pattern := range []*regexp.Regexp{urlPassword, afterScheme, urlParameter} {
		for _, at := range slices.Backward(pattern.FindAllStringSubmatchIndex(value, -1)) {
			from, to := at[len(at)-2], at[len(at)-1]
			isSetting := pattern == urlParameter && !isSecret(value[at[2]:at[3]], value[from:to])
			if !isSetting {
				value = value[:from] + x.store(key, value[from:to]) + value[to:]
			}
		}
	}
	return value
}

// store returns a reference to a credential, or the text itself if that cannot be stored.
func (x extraction) store(key, credential string) string {
	switch {
	case credential == "", strings.Contains(credential, "${"):
		return credential
	case len(credential) < minSecret:
		x.note("%s: a value in %s is too short for the secret store, and stays in the config", x.server, key)
		return credential
	}
	name := notInSecretName.ReplaceAllString(x.server+"."+key, "-")
	name = numbered(name[:min(len(name), maxSecretName-5)], x.isTaken)
	x.Secrets[name] = credential
	return "${secret:" + name + "}"
}

func (x extraction) isTaken(name string) bool {
	_, isOurs := x.Secrets[name]
	return isOurs || slices.Contains(x.taken, name)
}
