package inbox

import (
	"context"
	"crypto/rand"
	"net/http"
	"regexp"
	"strings"
)

// A browser gives a cookie to every port of its address, so without TLS any program on loopback could ask for it.
// There a sign-in's cookie is set for a secret path, /review/~KEY/, which only that browser is sent to. The page's
// script keeps the key in local storage, which does differ by port, and takes a plain link to the keyed path.

var keyedPath = regexp.MustCompile(`^` + root + `/~[A-Z2-7]{26}/`)

type rootKey struct{}

// withoutKeys serves a keyed path as the plain one, and notes where the pages are for this request.
func withoutKeys(pages http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if prefix := keyedPath.FindString(r.URL.Path); prefix != "" {
			r = r.Clone(context.WithValue(r.Context(), rootKey{}, strings.TrimSuffix(prefix, "/")))
			r.URL.Path, r.URL.RawPath = root+"/"+r.URL.Path[len(prefix):], ""
		}
		pages.ServeHTTP(w, r)
	})
}

func rootOf(r *http.Request) string {
	if keyed, ok := r.Context().Value(rootKey{}).(string); ok {
		return keyed
	}
	return root
}

func (v *visit) hasTLS() bool { return strings.HasPrefix(v.base(), "https:") }

// newRoot returns where a new sign-in's pages are to be. It never takes a key from the request, as anyone can make a link.
func (v *visit) newRoot() string {
	if v.hasTLS() {
		return root
	}
	return root + "/~" + rand.Text()
}
