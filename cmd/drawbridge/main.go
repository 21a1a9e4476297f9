// Command drawbridge runs agent-written Python in a sandbox, and holds its writes for a person's approval.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
)

// An exitStatus is an error that has already been reported.
type exitStatus int

const (
	exitFailed  exitStatus = 1
	exitUsage   exitStatus = 2
	exitWaiting exitStatus = 3
)

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	// A closed stdout must not end the process before it has stopped its servers.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	a := &app{}
	cmd, err := a.root().ExecuteContextC(ctx)
	if a.host != nil {
		err = errors.Join(err, a.host.Close())
	}
	if a.flush != nil {
		a.flush()
	}
	os.Exit(int(a.explain(cmd, err)))
}

func (a *app) root() *cobra.Command {
	root := group("drawbridge", "Run agent-written Python in a sandbox, and hold its writes for approval",
		a.demoCommand(), a.initCommand(), a.checkCommand(), a.serveCommand(), a.runCommand(), a.searchCommand(), a.toolsCommand(),
		a.reviewCommand(), a.actionsCommand(), a.runsCommand(), a.threadsCommand(), a.limitsCommand(), a.auditCommand(), a.stateCommand(), a.pythonCommand(), a.tokensCommand(), a.secretsCommand(), sampleServerCommand(), readRowsCommand())
	root.Version, root.SilenceErrors, root.SilenceUsage = version(), true, true
	root.Long = root.Short + ".\n\nExit status: 0 done, 1 failed, 2 bad usage or config, 3 waiting for a person."
	flags := root.PersistentFlags()
	flags.StringVar(&a.configPath, "config", "", "the config `FILE` (default $DRAWBRIDGE_CONFIG, or "+defaultConfig+")")
	flags.StringVar(&a.as, "as", "", "act as this `IDENTITY` of the config")
	flags.BoolVar(&a.json, "json", false, "report in JSON")
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Args, completion.RunE = root.Args, root.RunE // so that an unknown shell is bad usage
	}
	return root
}

// explain reports an error, and returns the exit status for it.
func (a *app) explain(cmd *cobra.Command, err error) exitStatus {
	if status, reported := errors.AsType[exitStatus](err); reported || err == nil {
		return status
	}
	status, message := exitFailed, err.Error()
	switch {
	case !a.parsed:
		status, message = exitUsage, fmt.Sprintf("%s\nSee: %s --help", message, cmd.CommandPath())
	case errors.Is(err, config.ErrInvalid), errors.Is(err, host.ErrInvalid):
		status = exitUsage
	}
	if a.json && a.parsed {
		_ = render.JSON(os.Stdout, map[string]any{"error": map[string]string{"message": message}}) // stderr has it too
	}
	fmt.Fprintln(os.Stderr, "drawbridge:", render.Output(message))
	return status
}

// release is set by the linker.
var release string

func version() string {
	if release != "" {
		return release
	} else if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
