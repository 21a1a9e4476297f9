package auth

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/api"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// These name the two kinds of JWT, where an actor or an audit record names its credential.
const (
	accessCredential = "oidc"         // an access token, sent as a bearer token
	signOnCredential = "oidc_sign_on" // an ID token, from a browser's sign-on
)

func isJWT(credential string) bool {
	return credential == accessCredential || credential == signOnCredential
}

// isToken reports whether a credential is the id of one of the host's own tokens.
func isToken(credential string) bool { return credential != "" && !isJWT(credential) }

// claimsKey is where the store keeps an identity's claims from one kind of JWT. No name has a control character.
func claimsKey(name, credential string) string {
	if credential == signOnCredential {
		return name + "\n" + credential
	}
	return name
}

// readClaims takes an identity's name, and the claims that matter, from a JWT's payload.
func readClaims(settings config.OIDC, payload json.RawMessage) (name string, claims store.Claims, err error) {
	names := settings.Claims
	nameClaim := cmp.Or(names.Name, "sub")
	name = firstValue(payload, nameClaim)
	claims = store.Claims{
		Issuer:      settings.Issuer,
		Tenant:      firstValue(payload, names.Tenant),
		Namespace:   firstValue(payload, names.Namespace),
		Manager:     firstValue(payload, names.Manager),
		Groups:      slices.Sorted(slices.Values(claimValues(payload, cmp.Or(names.Groups, "groups")))),
		Identifiers: identifiersIn(payload),
	}

	// Some issuers send this claim as a string.
	emailIsVerified := strings.Trim(string(actions.Lookup(payload, []any{"email_verified"})), `"`) == "true"
	switch {
	case name == "" || strings.ContainsFunc(name+claims.Tenant, unicode.IsControl):
		err = actions.Errorf(api.ErrUnauthenticated, "the JWT has no %s claim", nameClaim)
	case names.Tenant != "" && claims.Tenant == "":
		err = actions.Errorf(api.ErrUnauthenticated, "the JWT has no %s claim", names.Tenant)
	case nameClaim == "email" && !emailIsVerified:
		err = actions.Errorf(api.ErrUnauthenticated, "the JWT's email is not verified")
	}
	return config.OIDCPrefix + name, claims, err
}

// claimValues returns a claim that is a string or a list of them. A name with dots may be one claim, or a path.
func claimValues(payload json.RawMessage, name string) []string {
	value := actions.Lookup(payload, []any{name})
	if value == nil {
		var path []any
		for step := range strings.SplitSeq(name, ".") {
			path = append(path, step)
		}
		value = actions.Lookup(payload, path)
	}

	var text string
	if json.Unmarshal(value, &text) == nil && text != "" {
		if name == "scope" {
			return strings.Fields(text)
		}
		return []string{text}
	}
	var list []string
	_ = json.Unmarshal(value, &list) // a claim of any other type grants nothing
	return list
}

func firstValue(payload json.RawMessage, name string) string {
	if values := claimValues(payload, name); len(values) > 0 {
		return values[0]
	}
	return ""
}

// personClaims are those in which issuers say who a person is. Okta's access tokens have in uid what its ID tokens
// have in sub. Entra's sub differs from one application to the next, and its oid does not.
var personClaims = []string{"sub", "uid", "oid", "email", "upn", "preferred_username"}

func identifiersIn(payload json.RawMessage) []string {
	var identifiers []string
	for _, claim := range personClaims {
		for _, id := range claimValues(payload, claim) {
			if id != "" {
				identifiers = append(identifiers, id)
			}
			if strings.Contains(id, "@") {
				identifiers = append(identifiers, strings.ToLower(id))
			}
		}
	}
	slices.Sort(identifiers)
	return slices.Compact(identifiers)
}

// claims returns the latest that the present issuer has made of an identity: in the kind of JWT that it is acting
// with, if that is known, and otherwise in either.
func (p People) claims(name string) store.Claims {
	kinds := []string{accessCredential, signOnCredential}
	if name == p.holder && isJWT(p.credential) {
		kinds = []string{p.credential}
	}
	oidc := p.config.Serve.OIDC
	for _, kind := range kinds {
		claims, err := p.store.Claims(context.Background(), claimsKey(name, kind))
		p.report(err)
		if oidc != nil && claims.Issuer == oidc.Issuer {
			return claims
		}
	}
	return store.Claims{}
}

// identifiers returns all that the issuer has called the person behind an identity.
func (p People) identifiers(name string) []string {
	return slices.Concat(
		[]string{strings.TrimPrefix(name, config.OIDCPrefix)},
		p.holding(name, accessCredential).claims(name).Identifiers,
		p.holding(name, signOnCredential).claims(name).Identifiers,
	)
}

// listedAs returns a name under which the config lists the person whom some claims are about, or "". That entry may
// be there to stop them, so they get no rights under any other name.
func (p People) listedAs(claims store.Claims) string {
	for _, id := range claims.Identifiers {
		name := config.OIDCPrefix + id
		if _, isListed := p.config.Identities[name]; isListed {
			return name
		}
	}
	return ""
}

// checkName refuses a JWT that gives another name to a person whom the config lists.
func (p People) checkName(name, credential string) error {
	if _, isListed := p.config.Identities[name]; isListed {
		return nil
	}
	other := p.listedAs(p.holding(name, credential).claims(name))
	if other == "" {
		return nil
	}
	return actions.Errorf(api.ErrUnauthenticated, "this JWT calls you %s, and the config calls you %s; the owner must set "+
		"serve.oidc.claims.name to a claim that is the same in access tokens and ID tokens", name, other)
}
