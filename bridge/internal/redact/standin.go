package redact

import (
	"regexp"
	"strings"
)

var (
	// template matches a variable of a shell, a template language or a format string.
	template = regexp.MustCompile(`^(\$?\{\{?[\w. -]*\}\}?|#\{[\w.]+\}|<[\w -]+>|\$[A-Z_]+|\$\(\w+\)|%[A-Z_]+%|` +
		`%(\(\w+\))?[sv])$`)
	// blanked matches a credential that has been masked, or one of AWS's own examples.
	blanked = regexp.MustCompile(`^([xX*.•…]*|.{0,13}[xX]{12,}|A[KS]IA\w+EXAMPLE)$`)
	// plainWords matches words in one case, which no generated credential is.
	plainWords = regexp.MustCompile(`^([a-z]+([_.-][a-z]+)*|[A-Z]+([_.-][A-Z]+)*)$`)
	// asksReader matches words that tell the reader to fill something in.
	asksReader = regexp.MustCompile(`(?i)(^|[_.-])(your|placeholder|example|replace|insert|paste)[_.-]|[_.-]here$`)
	// onlyNames matches text that is made only of names for credentials, such as "my_api_key".
	onlyNames = regexp.MustCompile(`(?i)^((my|your|the|db|user|api|access|auth|bearer|personal|secret|token|key|` +
		`password|passwd|pass|pwd|changeme)[_.-]?)+$`)

	// keyFrame matches the first and last lines of a private key, and keyMaterial what a real one has between them.
	keyFrame    = regexp.MustCompile(`-----(BEGIN|END) [A-Z ]*-----`)
	keyMaterial = regexp.MustCompile(`[A-Za-z0-9+/]{20}|^\s*[A-Za-z0-9+/]+\s*$`)
)

// isStandIn reports whether text that has a credential's shape only shows where one would go, as in a guide.
func isStandIn(text string) bool {
	if strings.HasPrefix(text, "-----BEGIN ") {
		return !keyMaterial.MatchString(keyFrame.ReplaceAllString(text, ""))
	}
	isInstruction := plainWords.MatchString(text) && asksReader.MatchString(text)
	return isInstruction || onlyNames.MatchString(text) || template.MatchString(text) || blanked.MatchString(text)
}
