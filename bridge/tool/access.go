package tool

// A Class says how safe a tool is, and so who may call it and whether a person must approve.
type Class string

// The safety classes.
const (
	ReadOnly        Class = "read_only"
	Validation      Class = "validation"
	ControlledWrite Class = "controlled_write"
	RestrictedAdmin Class = "restricted_admin"
)

// Choices lists the valid classes.
func (Class) Choices() []string {
	return []string{string(ReadOnly), string(Validation), string(ControlledWrite), string(RestrictedAdmin)}
}

// Gated reports whether calls need approval. A class that is not known does.
func (c Class) Gated() bool { return c != ReadOnly && c != Validation }

// A Role is a right that an identity holds.
type Role string

// The roles. A reviewer decides actions, and by that role alone calls nothing.
const (
	Viewer   Role = "viewer"
	Operator Role = "operator"
	Admin    Role = "admin"
	Reviewer Role = "reviewer"
)

// Choices lists the valid roles.
func (Role) Choices() []string {
	return []string{string(Viewer), string(Operator), string(Admin), string(Reviewer)}
}

// A Caller is the identity on whose behalf a call is made.
type Caller struct {
	Name   string
	Tenant string
	Roles  []Role
	// Namespace and Manager are for the owner's rules to read.
	Namespace, Manager string
	// Sources names those that the caller may use. Nil means all.
	Sources []string
	Tenancy Tenancy
	// MaxServers and CallsPerMinute are zero for no limit.
	MaxServers, CallsPerMinute int
	// OSUser is the account under which a local request was made, and Credential what a remote one came with.
	OSUser, Credential string
}

// A Tenancy is what a caller's tenant may use.
type Tenancy struct {
	// Sources names the tenant's own. Nil means all but Others, which belong to other tenants.
	Sources, Others []string
	MaxServers      int
}
