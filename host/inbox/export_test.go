package inbox

// Private returns the patterns of the routes that need a sign-in, and whether each is for admins.
func Private() map[string]bool {
	all := map[string]bool{}
	for _, r := range routes {
		if r.access != anyone {
			all[r.pattern] = r.access == admins
		}
	}
	return all
}
