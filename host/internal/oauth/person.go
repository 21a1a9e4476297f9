package oauth

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/oauth2"
)

// A Person is whose account a token is for, as its authorization server says. It is zero if that says nothing.
type Person struct {
	// ID is the same for each sign-in to one account, and Name is for people to read.
	ID, Name string
}

// personClaims are those of an ID token, an access token or an introspection that say whose it is.
type personClaims struct {
	Subject string `json:"sub"`
	// One person may have an account in each of several organisations.
	Tenant       string `json:"tid"`
	Organisation string `json:"org_id"`

	Email             string `json:"email"`
	PreferredUsername string `json:"preferred_username"`
	Username          string `json:"username"`
}

// identify reads the ID token, or else the access token, or else asks about that. No signature is checked, since the
// tokens have come straight from the authorization server.
func (s Server) identify(ctx context.Context, client Client, token *oauth2.Token) Person {
	idToken, _ := token.Extra("id_token").(string)
	claims := claimsOf(idToken)
	if claims.Subject == "" {
		claims = claimsOf(token.AccessToken)
	}
	if claims.Subject == "" && client.IntrospectionURL != "" {
		claims = s.introspect(ctx, client, token.AccessToken)
	}
	if claims.Subject == "" {
		return Person{}
	}
	return Person{
		ID:   fmt.Sprintf("%q", []string{cmp.Or(client.Issuer, client.TokenURL), claims.Subject, claims.Tenant, claims.Organisation}),
		Name: cmp.Or(claims.Email, claims.PreferredUsername, claims.Username, claims.Subject),
	}
}

// claimsOf returns no claims for a token that is no JWT.
func claimsOf(token string) (claims personClaims) {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return claims
	}
	payload, _ := base64.RawURLEncoding.DecodeString(parts[1]) // what is not base64 is not JSON either
	_ = json.Unmarshal(payload, &claims)                       // a claim of another type is left out
	return claims
}

// introspect returns no claims if the server will not tell, as many will not to a client.
func (s Server) introspect(ctx context.Context, client Client, token string) (claims personClaims) {
	response, err := s.post(ctx, client, client.IntrospectionURL, url.Values{"token": {token}})
	if err != nil {
		return claims
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		_ = json.NewDecoder(io.LimitReader(response.Body, maxDocument)).Decode(&claims)
	}
	return claims
}
