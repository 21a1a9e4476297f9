package config

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// These read a name as snake returns it.
var (
	// sensitive matches a name that mentions a credential, whether or not its value is one.
	sensitive = regexp.MustCompile(
		`(?i)secret|token|passw|credential|authorization|cookie|apikey|(^|[_-])(key|pat|pass|pwd|auth)$`)
	// credentialName matches a name that ends in what a credential is called.
	credentialName = regexp.MustCompile(`(secret|token|password|passwd|key|pat|pass|pwd)$`)
	// settingName matches a name such as TOKEN_URL or SORT_KEY, which mentions a credential and holds none.
	settingName = regexp.MustCompile(`tokenizer|_(url|uri|endpoint|host|domain|file|path|dir|name|type|mode|method|` +
		`provider|backend|store|model|encoding|format|scopes?|region|prefix|ttl|expiry|lifetime|timeout|policy)$|` +
		`(^|_)(sort|partition|project|space|issue|cache|foreign|public|group|idempotency)_key$`)
	identifierName = regexp.MustCompile(`(^|_)(id|sha|commit|version|model|bucket)$`)
	wordStart      = regexp.MustCompile(`([a-z0-9])([A-Z])`)
)

// These read a value.
var (
	quantity = regexp.MustCompile(`^[\d.,_]+ ?[a-zA-Z]{0,3}$`)
	choice   = regexp.MustCompile(`(?i)^(true|false|none|enabled?|disabled?|required|optional|default|include|` +
		`basic|bearer|oauth2?|api[_-]?key|header|anonymous)$`)
	longRun      = regexp.MustCompile(`[A-Za-z0-9]{16,}`)
	base64Key    = regexp.MustCompile(`^[A-Za-z0-9+/]{40,}=*$`)
	namesItsPart = regexp.MustCompile(`(?i)(password|pwd|secret|token|key)"?\s*[=:]|\bbearer `)
)

func snake(name string) string {
	return strings.ToLower(notWord.ReplaceAllString(wordStart.ReplaceAllString(name, "${1}_$2"), "_"))
}

func isPath(value string) bool {
	isRooted := filepath.IsAbs(value) || strings.HasPrefix(value, "~/") || strings.HasPrefix(value, "./")
	return isRooted && !base64Key.MatchString(value)
}

// looksGenerated reports whether a value has a long run that mixes letters and digits.
func looksGenerated(value string) bool {
	return slices.ContainsFunc(longRun.FindAllString(value, -1), func(run string) bool {
		return strings.ContainsAny(run, "0123456789") && strings.Trim(run, "0123456789") != ""
	})
}

// isSecret reports whether a name says that its value is a credential, and the value does not say otherwise.
func isSecret(name, value string) bool {
	name = snake(name)
	switch {
	case !sensitive.MatchString(name), choice.MatchString(value):
		return false
	case isPath(value): // a password may begin with a slash
		return credentialName.MatchString(name) && (looksGenerated(value) || strings.Contains(name, "pass"))
	case settingName.MatchString(name):
		return looksGenerated(value)
	}
	return credentialName.MatchString(name) || !quantity.MatchString(value)
}

// looksSecret reports whether a value has the look of a credential, under a name that does not say.
func looksSecret(name, value string) bool {
	if isPath(value) {
		return false
	}
	name = snake(name)
	isIdentifier := identifierName.MatchString(name) && !strings.Contains(name, "session")
	return namesItsPart.MatchString(value) || looksGenerated(value) && !isIdentifier
}
