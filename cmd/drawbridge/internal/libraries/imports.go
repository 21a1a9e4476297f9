package libraries

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/sandbox"
)

//go:embed try_imports.py
var tryImportsScript string

// importLimits bound the imports of one package.
var importLimits = sandbox.Limits{
	CPU:    2 * time.Minute,
	Wall:   5 * time.Minute,
	Memory: 512 << 20,
	Output: 1 << 10,
	Files:  16 << 20,
	Result: 16 << 20,
}

// tryImports imports each package in the sandbox. It returns an error that names all the packages which are refused,
// and otherwise a warning for each module that fails.
func tryImports(ctx context.Context, options sandbox.Options, lock Lock, all []contents) ([]string, error) {
	options.Progress("trying the packages in the sandbox")
	box, err := sandbox.Open(ctx, options)
	if err != nil {
		return nil, err
	}
	defer box.Close()

	var warnings []string
	var refusals []refusal
	for _, c := range all {
		t, err := try(ctx, box, c)
		if err != nil {
			return nil, fmt.Errorf("importing %s in the sandbox: %w", c.Name, err)
		}
		isAskedFor := lock.Requirement(c.Name) != ""
		if r, refused := t.refusal(isAskedFor); refused {
			r.dependents = dependents(lock, all, c.Name)
			refusals = append(refusals, r)
		}
		warnings = append(warnings, t.warnings()...)
	}
	if len(refusals) > 0 {
		return nil, refusalError(refusals)
	}
	return warnings, nil
}

// try imports a package's top modules. If those work although a compiled module is missing, it imports the rest too.
func try(ctx context.Context, box *sandbox.Sandbox, c contents) (trial, error) {
	failures, err := importAll(ctx, box, c.topModules())
	t := trial{contents: c, failures: failures}
	if err != nil || t.failsAltogether() || len(c.missingModules()) == 0 {
		return t, err
	}
	t.failures, err = importAll(ctx, box, c.publicModules())
	return t, err
}

// importAll returns the error of each module that cannot be imported.
func importAll(ctx context.Context, box *sandbox.Sandbox, modules []string) (failures map[string]string, err error) {
	code := fmt.Sprintf("%s\ntry_imports(%q)\n", tryImportsScript, strings.Join(modules, " "))
	result, err := box.Run(ctx, sandbox.Job{Code: code, Limits: importLimits, World: closedWorld{time.Now()}})
	if err != nil {
		return nil, err
	}
	if result.Exit.How != guest.Returned {
		return nil, fmt.Errorf("the script ended early: %.300q", result.Exit.Message)
	}
	err = json.Unmarshal(result.Exit.Result, &failures)
	return failures, err
}

// A closedWorld has a clock, and no tools.
type closedWorld struct{ start time.Time }

func (w closedWorld) Now() (wall, monotonic int64, err error) {
	return time.Now().UnixNano(), int64(time.Since(w.start)), nil
}

func (closedWorld) Sleep(context.Context, *sandbox.Meter, time.Duration) error { return nil }

func (closedWorld) Call(context.Context, sandbox.Progress, []guest.Call) ([]guest.Answer, error) {
	return nil, errors.New("it calls a tool when it is imported")
}
