package auth

import (
	"os"
	"os/user"
	"strconv"
)

// OSUser names the account that this process runs under.
func OSUser() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return "uid " + strconv.Itoa(os.Getuid())
}
