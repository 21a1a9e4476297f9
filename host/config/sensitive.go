package config

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// These patterns match names, as [snakeCase] returns them.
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
	// identifierName matches the name of a value that looks generated, and is no credential.
	identifierName = regexp.MustCompile(`(^|_)(id|sha|commit|version|model|bucket)$`)
	// wordStart matches where a word starts inside a name in camel case.
	wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)
)

// These patterns match values.
var (
	// quantity matches a number with any unit.
	quantity = regexp.MustCompile(`^[\d.,_]+ ?[a-zA-Z]{0,3}$`)
	// choice matches a word that selects a setting.
	choice = regexp.MustCompile(`(?i)^(true|false|none|enabled?|disabled?|required|optional|default|include|` +
		`basic|bearer|oauth2?|api[_-]?key|header|anonymous)$`)
	longRun   = regexp.MustCompile(`[A-Za-z0-9]{16,}`)
	base64Key = regexp.MustCompile(`^[A-Za-z0-9+/]{40,}=*$`)
	// namesItsPart matches a value that itself says that a part of it is a credential, as a connection string does.
	namesItsPart = regexp.MustCompile(`(?i)(password|pwd|secret|token|key)"?\s*[=:]|\bbearer `)
)

func snakeCase(name string) string {
	name = wordStart.ReplaceAllString(name, "${1}_$2")
	return strings.ToLower(notWord.ReplaceAllString(name, "_"))
}

// isPath reports whether a value is a file's path. A key in base64 may begin with a slash too.
func isPath(value string) bool {
	isRooted := filepath.IsAbs(value) || strings.HasPrefix(value, "~/") || strings.HasPrefix(value, "./")
	return isRooted && !base64Key.MatchString(value)
}

// looksGenerated reports whether a value has a long run that mixes letters and digits.
func looksGenerated(value string) bool {
	return slices.ContainsFunc(longRun.FindAllString(value, -1), func(run string) bool {
		const digits = "0123456789"
		hasLetter := strings.Trim(run, digits) != ""
		return hasLetter && strings.ContainsAny(run, digits)
	})
}

// isSecret reports whether a name says that its value is a credential, and the value does not say otherwise.
func isSecret(name, value string) bool {
	name = snakeCase(name)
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
	name = snakeCase(name)
	isIdentifier := identifierName.MatchString(name) && !strings.Contains(name, "session")
	return namesItsPart.MatchString(value) || looksGenerated(value) && !isIdentifier
}
