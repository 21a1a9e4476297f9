package config

import (
	"regexp"
	"slices"
	"strings"
)

const (
	// minSecret is the length of the shortest value that the secret store takes, and maxSecretName of the longest name.
	minSecret     = 6
	maxSecretName = 100
	// roomForNumber is left at the end of a secret's name, for the number that it gets if it is taken.
	roomForNumber = 5
)

var (
	// Each of these finds a credential inside a longer value. Its last group is the credential.
	urlPassword  = regexp.MustCompile(`://[^/\s:@]*:([^/\s@]+)@`)
	afterScheme  = regexp.MustCompile(`(?i)(?:\bbearer|authorization"?: ?"?(?:basic|token|bot)) ([^\s"]+)`)
	urlParameter = regexp.MustCompile(`[?&]([\w.-]+)=([^&#\s]+)`)
	longSegment  = regexp.MustCompile(`/([\w=-]{24,})`)

	// leadingScheme matches the word that comes before the credential in an Authorization header.
	leadingScheme = regexp.MustCompile(`(?i)^(basic|token|bot) `)
	// namedArgument matches an argument such as --name=value or "Name: value". Its groups are the name and the value.
	namedArgument = regexp.MustCompile(`^(?:--(?:env|header)=)?-*([\w.-]+)(?:=|: ?)(.+)$`)
)

// An extraction takes the credentials out of one imported server.
type extraction struct {
	*importer
	server string
}

// withoutSecrets returns a server that refers to its credentials, and puts those in Secrets.
func (in *importer) withoutSecrets(name string, s Server) Server {
	x := extraction{importer: in, server: name}
	s.URL = x.fromParts("url", s.URL)
	s.URL = longSegment.ReplaceAllStringFunc(s.URL, func(segment string) string { // some hosts put the key in the path
		if !looksGenerated(segment) {
			return segment
		}
		return "/" + x.store("url", segment[1:])
	})
	for _, values := range []map[string]string{s.Env, s.Headers} {
		for _, key := range sortedKeys(values) {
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

// fromArgument takes the credentials out of a command's argument. flag is the name of the flag before it, or "".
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

// fromValue takes the credential out of a named value. That is all of the value, unless a part can be recognised.
func (x extraction) fromValue(key, value string) string {
	rest := x.fromParts(key, value)
	isWhole := rest == value && (isSecret(key, value) || looksSecret(key, value))
	if isWhole {
		scheme := leadingScheme.FindString(value)
		return scheme + x.store(key, value[len(scheme):])
	}
	return rest
}

// fromParts takes out the credentials that it recognises inside a longer value.
func (x extraction) fromParts(key, value string) string {
	for _, pattern := range []*regexp.Regexp{urlPassword, afterScheme, urlParameter} {
		matches := pattern.FindAllStringSubmatchIndex(value, -1)
		for _, match := range slices.Backward(matches) { // so that a replacement moves no match that is still to come
			start, end := match[len(match)-2], match[len(match)-1]
			credential := value[start:end]
			if pattern == urlParameter {
				parameter := value[match[2]:match[3]]
				if !isSecret(parameter, credential) {
					continue
				}
			}
			value = value[:start] + x.store(key, credential) + value[end:]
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
	name = numbered(name[:min(len(name), maxSecretName-roomForNumber)], x.isTaken)
	x.Secrets[name] = credential
	return "${secret:" + name + "}"
}

func (x extraction) isTaken(name string) bool {
	_, isOurs := x.Secrets[name]
	return isOurs || slices.Contains(x.takenSecrets, name)
}
