package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/display"
)

func (a *app) threadsCommand() *cobra.Command {
	return group("threads", "List threads, and fetch or add their files",
		a.listThreadsCommand(),
		a.command("show NAME", "Show a thread and its files", a.showThread),
		a.command("delete NAME", "Delete a thread's variables and files", a.deleteThread),
		a.getFileCommand(),
		a.putFileCommand(),
	)
}

func (a *app) listThreadsCommand() *cobra.Command {
	var filter host.Filter
	run := func(ctx context.Context, s *host.Session, _ []string) error {
		threads, err := s.Threads(ctx, filter.Limit)
		if err != nil {
			return err
		}
		return a.print(threads, func(w io.Writer) { render.Threads(w, threads) })
	}
	return listFlags(a.command("list", "List threads, the latest used first", run), &filter)
}

func (a *app) showThread(ctx context.Context, s *host.Session, args []string) error {
	contents, err := s.Thread(ctx, args[0])
	if err != nil {
		return err
	}
	return a.print(contents, func(w io.Writer) { render.Thread(w, contents) })
}

func (a *app) deleteThread(ctx context.Context, s *host.Session, args []string) error {
	name := args[0]
	if err := s.DeleteThread(ctx, name); err != nil {
		return err
	}
	return a.print(map[string]string{"deleted": name}, func(w io.Writer) {
		fmt.Fprintf(w, "Deleted the thread %s.\n", name)
	})
}

func (a *app) getFileCommand() *cobra.Command {
	var output string
	run := func(ctx context.Context, s *host.Session, args []string) error {
		data, err := s.ReadFile(ctx, args[0], args[1])
		if err != nil {
			return err
		}
		if output != "" {
			return os.WriteFile(output, data, 0o600)
		}
		_, err = fmt.Print(terminalSafe(os.Stdout, string(data)))
		return err
	}
	cmd := a.command("get NAME PATH", "Write one of a thread's files to stdout", run)
	cmd.Flags().StringVarP(&output, "output", "o", "", "write to this `FILE` instead")
	return cmd
}

func (a *app) putFileCommand() *cobra.Command {
	var path string
	run := func(ctx context.Context, s *host.Session, args []string) error {
		thread, source := args[0], args[1]
		if source == "-" && path == "" {
			return invalidf("name the file with --path")
		}
		file, err := openInput(source)
		if err != nil {
			return err
		}
		defer file.Close()
		data, err := io.ReadAll(io.LimitReader(file, int64(a.config.HighestLimits().Files)+1))
		if err != nil {
			return err
		}

		info, err := s.WriteFile(ctx, thread, cmp.Or(path, filepath.Base(source)), data)
		if err != nil {
			return err
		}
		return a.print(info, func(w io.Writer) {
			fmt.Fprintf(w, "Scripts in the thread %s can read %s.\n", thread, display.Line(info.Path))
		})
	}
	cmd := a.command("put NAME FILE|-", "Put a file into a thread", run)
	cmd.Flags().StringVar(&path, "path", "", "its `PATH` under /thread, if not the file's own name")
	return cmd
}
