package config

import (
	"cmp"
	"net/netip"
	"time"
)

// Off is the value of [Review.Listen] that serves no pages beside stdio.
const Off = "off"

// Review is how people are asked to decide.
type Review struct {
	// Listen is the loopback address of the pages that a host serves beside stdio, or [Off].
	// Empty means a port that follows from the state's path.
	Listen string `yaml:"listen,omitempty"`
	// Session is how long a browser stays signed in. Zero means 12 hours with OIDC, and otherwise 7 days.
	Session time.Duration `yaml:"session,omitempty"`
	// Elicitation lets the person at a stdio client decide in that client's own prompt.
	Elicitation bool `yaml:"elicitation,omitempty"`
	// Notify names those who are told of new and expiring actions.
	Notify map[string]Recipient `yaml:"notify,omitempty"`
	// Remind is how long before its expiry a pending action is announced again. Zero means an hour.
	Remind time.Duration `yaml:"remind,omitempty"`
}

// A Recipient is a Webhook, whose requests are signed with Secret, or a Slack incoming webhook.
type Recipient struct {
	Webhook string `yaml:"webhook,omitempty"`
	Secret  string `yaml:"secret,omitempty"`
	Slack   string `yaml:"slack,omitempty"`
	// Tenants are those whose actions it is told of. Nil means all.
	Tenants []string `yaml:"tenants,omitempty"`
	Access  `yaml:",inline"`
}

func (c *Config) fillReview() {
	defaultSession := 7 * 24 * time.Hour
	if c.Serve.OIDC != nil {
		defaultSession = 12 * time.Hour
	}
	c.Review.Session = cmp.Or(c.Review.Session, defaultSession)
	c.Review.Remind = cmp.Or(c.Review.Remind, time.Hour)
}

func (c Config) checkReview() error {
	if !isValidListen(c.Review.Listen) {
		return c.origin.errorf("review.listen",
			"must be off, or a loopback address such as 127.0.0.1:8601; to reach other machines, use serve --http")
	}
	return checkEach("review.notify", c.Review.Notify, c.checkRecipient)
}

func isValidListen(listen string) bool {
	if listen == "" || listen == Off {
		return true
	}
	address, err := netip.ParseAddrPort(listen)
	return err == nil && address.Addr().IsLoopback()
}

func (c Config) checkRecipient(at string, to Recipient) error {
	isWebhook := to.Webhook != ""
	isSlack := to.Slack != ""
	hasSecret := to.Secret != ""
	switch {
	case isWebhook == isSlack:
		return c.origin.errorf(at, "give either webhook or slack")
	case isWebhook != hasSecret:
		return c.origin.errorf(at, "a webhook needs a secret to sign with, and slack takes none")
	}
	for _, tenant := range to.Tenants {
		if err := c.checkTenantName(at+".tenants", tenant); err != nil {
			return err
		}
	}
	return c.checkAccess(at, to.Access)
}
