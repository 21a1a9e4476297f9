// Command drawbridge runs agent-written Python in a sandbox, and holds its writes for a person's approval.
//
// A command turns its flags into calls on a [host.Host], and the answer into text or JSON. It checks no permission
// itself. Each process runs one command, and closes the host before it exits. Only serve and review work on several
// goroutines, and those start once the [app] that they share has been filled in.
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
	if a.flushTraces != nil {
		a.flushTraces()
	}
	os.Exit(int(a.reportError(cmd, err)))
}

func (a *app) root() *cobra.Command {
	root := group("drawbridge", "Run agent-written Python in a sandbox, and hold its writes for approval",
		a.demoCommand(),
		a.initCommand(),
		a.checkCommand(),
		a.loginCommand(),
		a.logoutCommand(),
		a.serveCommand(),
		a.runCommand(),
		a.searchCommand(),
		a.toolsCommand(),
		a.reviewCommand(),
		a.actionsCommand(),
		a.runsCommand(),
		a.threadsCommand(),
		a.limitsCommand(),
		a.auditCommand(),
		a.stateCommand(),
		a.pythonCommand(),
		a.librariesCommand(),
		a.tokensCommand(),
		a.secretsCommand(),
		sampleServerCommand(),
		readRowsCommand(),
	)
	root.Long = root.Short + ".\n\nExit status: 0 done, 1 failed, 2 bad usage or config, 3 waiting for a person."
	root.Version = version()
	root.SilenceErrors = true // reportError prints them
	root.SilenceUsage = true

	flags := root.PersistentFlags()
	flags.StringVar(&a.configPath, "config", "", "the config `FILE` (default $DRAWBRIDGE_CONFIG, or "+defaultConfig+")")
	flags.StringVar(&a.as, "as", "", "act as this `IDENTITY` of the config")
	flags.BoolVar(&a.json, "json", false, "report in JSON")

	// The completion command is made to behave as a group, so that an unknown shell is bad usage.
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Args = root.Args
		completion.RunE = root.RunE
	}
	return root
}

// reportError prints an error that has not been reported yet, and returns the process's exit status.
func (a *app) reportError(cmd *cobra.Command, err error) exitStatus {
	if err == nil {
		return 0
	}
	if status, reported := errors.AsType[exitStatus](err); reported {
		return status
	}

	status := exitFailed
	message := err.Error()
	switch {
	case !a.parsed:
		status = exitUsage
		message = fmt.Sprintf("%s\nSee: %s --help", message, cmd.CommandPath())
	case errors.Is(err, config.ErrInvalid), errors.Is(err, host.ErrInvalid):
		status = exitUsage
	}

	if a.json && a.parsed {
		// If stdout fails, the message still reaches stderr.
		_ = render.JSON(os.Stdout, map[string]any{"error": map[string]string{"message": message}})
	}
	fmt.Fprintln(os.Stderr, "drawbridge:", render.Output(message))
	return status
}

// release is set by the linker.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
