package oauth

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// The ways in which a client proves itself at a token endpoint. The form is preferred to the header, since the Python
// SDK's server offers both and reads the client's id from the form alone.
const (
	noSecret       = "none"
	secretInHeader = "client_secret_basic"
	secretInForm   = "client_secret_post"
)

// Metadata describes the host as a client that comes back to one address.
func Metadata(redirect string) oauthex.ClientRegistrationMetadata {
	metadata := oauthex.ClientRegistrationMetadata{
		ClientName:              "Drawbridge",
		RedirectURIs:            []string{redirect},
		GrantTypes:              []string{"authorization_code", "refresh_token"},
		ResponseTypes:           []string{"code"},
		TokenEndpointAuthMethod: noSecret,
		ApplicationType:         "web",
	}
	if strings.HasPrefix(redirect, "http://") { // only a native client may come back to loopback
		metadata.ApplicationType = "native"
	}
	return metadata
}

// client returns the owner's client, or else registers one. A registration is not kept for the next sign-in, since a
// server may forget it without a word. The host's own metadata document is the last choice, since the authorization
// server may have no way to reach it.
func (s Server) client(ctx context.Context, d discovery, request Request, scopes []string) (Client, error) {
	client := Client{
		ID:               s.Settings.ClientID,
		Issuer:           d.Issuer,
		TokenURL:         d.TokenEndpoint,
		RevocationURL:    d.RevocationEndpoint,
		IntrospectionURL: d.IntrospectionEndpoint,
		Resource:         d.resource,
	}
	methods := d.TokenEndpointAuthMethodsSupported
	switch {
	case client.ID != "":
		client.SendsBasic = s.Settings.ClientSecret != "" && !slices.Contains(methods, secretInForm)
		return client, nil
	case d.RegistrationEndpoint != "":
		return s.register(ctx, d, client, request.Redirect, scopes)
	case d.ClientIDMetadataDocumentSupported && request.Document != "":
		client.ID = request.Document
		return client, nil
	}
	return client, fmt.Errorf("its authorization server %.200q registers no clients by itself. %s",
		d.Issuer, s.adviceOnClient(request.Redirect))
}

func (s Server) adviceOnClient(redirect string) string {
	return fmt.Sprintf("The owner must register one there with the redirect URI %s, and set issuer, client_id and any "+
		"client_secret in %s.oauth", redirect, s.Key)
}

func (s Server) register(
	ctx context.Context, d discovery, client Client, redirect string, scopes []string,
) (Client, error) {
	metadata := Metadata(redirect)
	metadata.Scope = strings.Join(scopes, " ")
	for _, method := range []string{noSecret, secretInForm, secretInHeader} {
		if slices.Contains(d.TokenEndpointAuthMethodsSupported, method) {
			metadata.TokenEndpointAuthMethod = method
			break
		}
	}
	if len(d.GrantTypesSupported) > 0 && !slices.Contains(d.GrantTypesSupported, "refresh_token") {
		metadata.GrantTypes = []string{"authorization_code"}
	}

	registered, err := oauthex.RegisterClient(ctx, d.RegistrationEndpoint, &metadata, s.http())
	if err != nil {
		return client, fmt.Errorf("its authorization server %.200q did not register a client (%.300s). %s",
			d.Issuer, err.Error(), s.adviceOnClient(redirect))
	}
	client.ID = registered.ClientID
	client.Secret = registered.ClientSecret
	method := cmp.Or(registered.TokenEndpointAuthMethod, metadata.TokenEndpointAuthMethod)
	client.SendsBasic = client.Secret != "" && method == secretInHeader
	return client, nil
}
