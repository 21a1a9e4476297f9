package tool

import "context"

// An Account is a person's at an upstream server, which someone has signed in to. The zero Account is none.
type Account struct {
	// Holder says whose sign-in it is. Callers with the same Holder share a source.
	Holder string
	// SignIn is another for each sign-in.
	SignIn string
	// ID is the same for two sign-ins only if they are known to be to one account. An approval is void once it changes.
	ID string
	// Name is what reviewers are shown.
	Name string
	// Expired says that it cannot be used until someone signs in again.
	Expired bool
}

// Accounts are those that people have signed in to at one source. Its methods may be called concurrently.
type Accounts interface {
	// Of returns the account that a caller's calls use at present.
	Of(ctx context.Context, caller Caller) (Account, error)
	// Open returns a source that acts as the account that Of gave for a caller, and never as another. It is not yet
	// connected. tokens returns those that it has lately sent, so that they can be redacted.
	Open(caller Caller, account Account) (source Source, tokens func() []string)
	// Required reports whether a caller who has no account is refused, and not left for the source to judge.
	Required() bool
	// Advice tells an agent, in a sentence with no full stop, how its caller gets an account.
	Advice(ctx context.Context, caller Caller) string
}
