// Package redact replaces secrets with a marker, and recognises that marker again.
//
// It changes nothing but the secrets: all other bytes of a JSON text stay exactly as they are. A [Redactor] never
// changes, and is safe for concurrent use.
package redact

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// minSecret is the length below which a secret would match ordinary text.
const minSecret = 6

// A rule replaces its anchor or, if it has a pattern, what that matches. Every
// match holds the anchor, which is far cheaper to look for.
type rule struct {
	anchor      string
	pattern     *regexp.Regexp
	replacement string
	// isShape says that the pattern is a well-known one, whose group "secret", if it has one, is all that is replaced.
	isShape bool
}

func shape(kind, anchor, pattern string) rule {
	return rule{anchor: anchor, pattern: regexp.MustCompile(pattern), replacement: marker(kind), isShape: true}
}

// shapes are the well-known forms of credentials.
var shapes = []rule{
	shape("private-key", "PRIVATE KEY",
		`(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----|$)`),
	shape("aws-key", "AKIA", `\bAKIA[A-Z0-9]{16}\b`),
	shape("aws-key", "ASIA", `\bASIA[A-Z0-9]{16}\b`),
	shape("github-token", "ghp_", `\bghp_[A-Za-z0-9]{36,}`),
	shape("github-token", "gho_", `\bgho_[A-Za-z0-9]{36,}`),
	shape("github-token", "ghs_", `\bghs_\w{36,}`),
	shape("github-token", "ghu_", `\bghu_[A-Za-z0-9]{36,}`),
	shape("github-token", "github_pat_", `\bgithub_pat_\w{22,}`),
	shape("gitlab-token", "glpat-", `\bglpat-[\w-]{20,}`),
	shape("slack-token", "xox", `\bxox[abeprs]-[\w-]{10,}`),
	shape("stripe-key", "k_live_", `\b[rs]k_live_[A-Za-z0-9]{16,}`),
	shape("stripe-key", "k_test_", `\b[rs]k_test_[A-Za-z0-9]{16,}`),
	shape("api-key", "sk-", `\bsk-((ant|proj|svcacct)-[\w-]{20,}|[A-Za-z0-9]{32,})`),
	shape("google-key", "AIza", `\bAIza[\w-]{35}`),
	shape("drawbridge-token", "dbt_", `\bdbt_[A-Z2-7]{26,}`),
	shape("vault-token", "hvs.", `\bhvs\.[\w-]{24,}`),
	shape("npm-token", "npm_", `\bnpm_[A-Za-z0-9]{36}\b`),
	shape("jwt", ".eyJ", `\beyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]{8,}`),
	shape("bearer-token", "Bearer ", `\bBearer (?P<secret>[\w.~+/-]{20,}=*)`),
	shape("password", "@", `://[^/\s:@"]*:(?P<secret>[^/\s@"\[]+)@`),
}

// A Redactor removes configured secrets and well-known credential shapes.
type Redactor struct {
	rules   []rule
	secrets int // how many of the rules, from the first, are for configured values
}

// New returns a Redactor for the given secret values, in their usual encodings too, and the owner's own shapes.
func New(secrets []string, patterns ...*regexp.Regexp) *Redactor {
	var forms []string
	for _, secret := range secrets {
		if len(secret) >= minSecret {
			forms = append(forms, encodingsOf(secret)...)
		}
	}
	// Longest first, in case one secret holds another.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })

	r := &Redactor{}
	for _, form := range slices.Compact(forms) {
		r.rules = append(r.rules, rule{anchor: form, replacement: marker("secret")})
	}
	r.secrets = len(r.rules)
	r.rules = append(r.rules, shapes...)
	for _, pattern := range patterns {
		anchor, _ := pattern.LiteralPrefix()
		r.rules = append(r.rules, rule{anchor: anchor, pattern: pattern, replacement: marker("pattern")})
	}
	return r
}

// encodingsOf returns a secret as it is, in JSON with few escapes and with many, in a URL, and in base64.
func encodingsOf(secret string) []string {
	quoted, _ := json.Marshal(secret) // cannot fail for a string
	return []string{
		secret,
		escape(secret),
		string(quoted[1 : len(quoted)-1]),
		url.QueryEscape(secret),
		base64.RawStdEncoding.EncodeToString([]byte(secret)),
	}
}

// escape returns a text as it stands between the quotes of a JSON string.
func escape(s string) string {
	quoted, _ := jsontext.AppendQuote(nil, s) // invalid UTF-8 is replaced
	return string(quoted[1 : len(quoted)-1])
}

// With returns a Redactor that removes some more secrets, before any others.
func (r *Redactor) With(secrets []string) *Redactor {
	if len(secrets) == 0 {
		return r
	}
	more := New(secrets).SecretsOnly()
	return &Redactor{rules: slices.Concat(more.rules, r.rules), secrets: more.secrets + r.secrets}
}

// SecretsOnly returns a Redactor that leaves credential shapes alone.
func (r *Redactor) SecretsOnly() *Redactor {
	return &Redactor{rules: r.rules[:r.secrets], secrets: r.secrets}
}

// Text redacts plain text.
func (r *Redactor) Text(text string) string { return apply(r.rules, text) }

func apply(rules []rule, text string) string {
	for _, rule := range rules {
		if !strings.Contains(text, rule.anchor) {
			continue
		}
		switch {
		case rule.pattern == nil:
			text = strings.ReplaceAll(text, rule.anchor, rule.replacement)
		case rule.isShape:
			text = rule.replaceCredentials(text)
		default:
			text = rule.pattern.ReplaceAllString(text, rule.replacement)
		}
	}
	return text
}

// replaceCredentials replaces what has the rule's shape, and is no stand-in.
func (r rule) replaceCredentials(text string) string {
	var out strings.Builder
	group := max(r.pattern.SubexpIndex("secret"), 0)
	copied := 0
	for _, match := range r.pattern.FindAllStringSubmatchIndex(text, -1) {
		from, to := match[2*group], match[2*group+1]
		if isStandIn(strings.TrimRight(text[from:to], ".")) { // a full stop may end the sentence
			continue
		}
		out.WriteString(text[copied:from])
		out.WriteString(r.replacement)
		copied = to
	}
	return out.String() + text[copied:]
}

// JSON redacts each string and number in a JSON text, and leaves every other byte
// as it is. From the first fault in the text, it redacts the rest as plain text.
func (r *Redactor) JSON(text []byte) []byte {
	rules := r.rulesFor(text)
	if len(rules) == 0 {
		return text
	}

	var out []byte
	var copied int64 // how much of the text is in out
	dec := jsontext.NewDecoder(bytes.NewBuffer(text),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		start := dec.InputOffset()
		token, err := dec.ReadToken()
		if err != nil {
			out = append(out, text[copied:start]...)
			return append(out, apply(rules, string(text[start:]))...)
		}
		if kind := token.Kind(); kind != '"' && kind != '0' {
			continue
		}

		plain := token.String()
		redacted := apply(rules, plain)
		if redacted == plain {
			continue
		}
		start += int64(bytes.IndexAny(text[start:], `"-0123456789`)) // past separators
		out = append(out, text[copied:start]...)
		out = append(out, `"`+escape(redacted)+`"`...)
		copied = dec.InputOffset()
	}
}

// rulesFor returns the rules that may match something in a JSON text.
func (r *Redactor) rulesFor(text []byte) []rule {
	mayHideAnchor := bytes.Contains(text, []byte(`\u`)) || bytes.Contains(text, []byte(`\/`))
	if mayHideAnchor {
		return r.rules
	}
	lacksAnchor := func(rule rule) bool { return !bytes.Contains(text, []byte(escape(rule.anchor))) }
	return slices.DeleteFunc(slices.Clone(r.rules), lacksAnchor)
}
