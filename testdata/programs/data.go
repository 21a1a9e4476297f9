package programs

import (
	"os"
	"testing"
)

// DataBundle returns the path of the data bundle. Its tests are not short.
func DataBundle(t testing.TB) string {
	t.Helper()
	return named(t, "DRAWBRIDGE_TEST_DATA", "guest/recipe/bundle.sh data")
}

// DataPython returns a native Python with the same packages as the data bundle.
func DataPython(t testing.TB) string {
	t.Helper()
	return named(t, "DRAWBRIDGE_TEST_DATA_NATIVE", "guest/recipe/data/native.sh")
}

func named(t testing.TB, variable, command string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("the data bundle's tests are not short")
	}
	path := os.Getenv(variable)
	if path == "" {
		Missing(t, "set %s to what `%s` prints", variable, command)
	}
	return path
}
