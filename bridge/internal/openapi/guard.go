package openapi

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// This file says what neither a description nor an argument may put in a request.

const maxTemplate = 2048

var (
	// placeholder matches a parameter in a path's template, and its group is the name.
	placeholder = regexp.MustCompile(`\{([^{}/]+)\}`)
	// percentEncoded matches what a server that decodes twice would read as another character.
	percentEncoded = regexp.MustCompile(`(?i)%([0-9a-f]{2}|u[0-9a-f]{4})`)

	// methodOverrides are headers, and for some frameworks also fields of the query.
	methodOverrides = []string{"x-http-method", "x-http-method-override", "x-method-override"}
	// reservedHeaders say who is calling, where a request goes, or how it is framed.
	reservedHeaders = slices.Concat(methodOverrides, []string{
		"authorization", "cookie", "cookie2", "host", "forwarded", "via", "x-real-ip", "x-host", "x-rewrite-url",
		"connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "http2-settings", "expect",
		"proxy", "accept", "accept-encoding", "content-type", "content-length", "content-encoding",
	})
	reservedHeaderPrefixes = []string{"proxy-", "x-forwarded-", "x-original-", "drawbridge-"}
)

// headerKey is the same for two names that a server may take for one header: CGI and WSGI read "-" as "_".
func headerKey(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

// fieldSpelling undoes the differences that PHP ignores in the name of a field.
var fieldSpelling = strings.NewReplacer(".", "_", " ", "_")

// fieldKey is the same for two names that a server may take for one field of a query or a form. Some ignore case, and
// some read "id[]" as "id".
func fieldKey(name string) string {
	name, _, _ = strings.Cut(strings.TrimLeft(name, " ["), "[")
	name, _, _ = strings.Cut(name, "\x00")
	return fieldSpelling.Replace(strings.ToLower(strings.TrimRight(name, "]")))
}

// isReserved reports whether a parameter is one that no argument may set.
func isReserved(in, name string) bool {
	switch in {
	case inQuery:
		return overridesMethod(name)
	case inHeader:
		key := headerKey(name)
		startsWith := func(prefix string) bool { return strings.HasPrefix(key, prefix) }
		return slices.Contains(reservedHeaders, key) || slices.ContainsFunc(reservedHeaderPrefixes, startsWith)
	}
	return false
}

// overridesMethod reports whether a web framework may take a field's value as the request's method.
func overridesMethod(field string) bool {
	key := fieldKey(field)
	return key == "_method" || key == "$httpmethod" || slices.Contains(methodOverrides, headerKey(key))
}

// checkNoOverride refuses a field that would make the request's method another than its reviewer saw.
func checkNoOverride(field string) error {
	if overridesMethod(field) {
		return fmt.Errorf("the field %.100q would override the request's method", field)
	}
	return nil
}

// checkTemplate refuses a description's path that could lead out of the owner's URL, whatever the arguments are.
func checkTemplate(path string) error {
	sample := placeholder.ReplaceAllString(clip(path, maxTemplate), "x")
	switch {
	case len(path) > maxTemplate:
		return errors.New("its path is too long")
	case !strings.HasPrefix(path, "/"):
		return fmt.Errorf(`its path %.100q does not start with "/"`, path)
	case strings.ContainsAny(sample, "?#{}"):
		return fmt.Errorf("its path %.100q has a query, a fragment or an unmatched brace", path)
	case path == "/":
		return nil
	}

	inner := strings.TrimSuffix(sample[1:], "/")
	for segment := range strings.SplitSeq(inner, "/") {
		if err := checkSegment(segment); err != nil {
			return fmt.Errorf("a segment of its path %.100q %w", path, err)
		}
	}
	return nil
}

// checkSegment refuses a segment of a path, as it is sent, that a server might take for none, or for several. An error
// continues a sentence whose subject is the segment.
func checkSegment(escaped string) error {
	segment, err := url.PathUnescape(escaped)
	if err != nil {
		return errors.New("has a stray percent sign")
	}
	if err := checkPathText(segment); err != nil {
		return err
	}
	// Java's servers drop what follows a semicolon, and Windows drops spaces and dots at the end.
	name, _, _ := strings.Cut(norm.NFKC.String(segment), ";")
	isBlank := func(r rune) bool { return r == '.' || unicode.IsSpace(r) }
	if strings.TrimFunc(name, isBlank) == "" {
		return errors.New("is empty or only dots, which would lead to another path")
	}
	return nil
}

// checkPathText refuses a text in which a server might find the end of a segment, even though it is sent escaped.
func checkPathText(text string) error {
	text = norm.NFKC.String(text) // some servers read a full-width slash as a slash
	switch {
	case strings.ContainsAny(text, `/\`):
		return errors.New("has a slash or a backslash, which could lead to another path")
	case strings.ContainsFunc(text, unicode.IsControl):
		return errors.New("has a control character")
	case percentEncoded.MatchString(text):
		return errors.New("is percent-encoded; give it as plain text")
	}
	return nil
}
