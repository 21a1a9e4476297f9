package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/libraries"
	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/sandbox"
)

// A libraryChange changes which packages a project has.
type libraryChange func(ctx context.Context, p libraries.Project, args []string) (libraries.Change, error)

func (a *app) librariesCommand() *cobra.Command {
	add := a.libraryChangeCommand("add REQUIREMENT...", "Add pure-Python packages, with what they need",
		libraries.Add)
	add.Args = cobra.MinimumNArgs(1)

	remove := a.libraryChangeCommand("remove NAME...", "Remove packages, with what only they need",
		libraries.Remove)
	remove.Args = cobra.MinimumNArgs(1)

	install := a.libraryChangeCommand("install", "Install exactly what the lock file says",
		func(ctx context.Context, p libraries.Project, _ []string) (libraries.Change, error) {
			return libraries.Install(ctx, p)
		})

	list := a.plainCommand("libraries", "List the packages that were added for scripts", a.listLibraries)
	list.AddCommand(add, remove, install)
	return list
}

func (a *app) listLibraries(context.Context, []string) error {
	project, err := a.libraryProject()
	if err != nil {
		return err
	}
	lock, err := project.Lock()
	if err != nil {
		return err
	}
	_, err = os.Stat(project.Folder())
	isMissing := len(lock.Packages) > 0 && errors.Is(err, fs.ErrNotExist)

	return a.print(lock, func(w io.Writer) {
		render.Libraries(w, lock)
		if isMissing {
			fmt.Fprintf(w, "\nThey are not installed here. Run: %s libraries install\n", a.invocation())
		}
	})
}

func (a *app) libraryChangeCommand(use, summary string, change libraryChange) *cobra.Command {
	var installer string
	cmd := a.plainCommand(use, summary, func(ctx context.Context, args []string) error {
		if !slices.Contains([]string{"", "pip", "uv"}, installer) {
			return invalidf("--installer takes pip or uv, not %.100q", installer)
		}
		project, err := a.libraryProject()
		if err != nil {
			return err
		}
		project.Installer = installer

		done, err := change(ctx, project, args)
		if err != nil {
			return err
		}
		report := map[string]any{
			"folder":   project.Folder(),
			"lock":     project.LockFile(),
			"packages": done.After.Packages,
			"warnings": nonNil(done.Warnings),
		}
		return a.print(report, func(w io.Writer) { render.LibraryChange(w, project, done) })
	})
	cmd.Flags().StringVar(&installer, "installer", "", "fetch with this `PROGRAM`, pip or uv (default pip, or else uv)")
	return cmd
}

// libraryProject returns the project of the config. If none is named or there, a change will write one as init does.
func (a *app) libraryProject() (libraries.Project, error) {
	cfg, err := config.Load(a.configFile())
	isNamed := a.configPath != "" || os.Getenv("DRAWBRIDGE_CONFIG") != ""
	if errors.Is(err, fs.ErrNotExist) && !isNamed {
		cfg, err = config.Config{Dir: "."}.Checked()
	}
	if err != nil {
		return libraries.Project{}, err
	}

	return libraries.Project{
		Config:    filepath.Join(cfg.Dir, filepath.Base(a.configFile())),
		NewConfig: configHeader + exampleServers,
		Sandbox: sandbox.Options{
			Python:    cfg.Python,
			Libraries: cfg.Libraries,
			Progress:  func(step string) { fmt.Fprintln(os.Stderr, "drawbridge:", step) },
		},
	}, nil
}
