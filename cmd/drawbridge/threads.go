package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/display"
)

func (a *app) threadsCommand() *cobra.Command {
	var filter host.Filter
	list := a.command("list", "List threads, the latest used first", func(ctx context.Context, s *host.Session, _ []string) error {
		threads, err := s.Threads(ctx, filter.Limit)
		if err != nil {
			return err
		}
		return a.print(threads, func(w io.Writer) { render.Threads(w, threads) })
	})
	show := a.command("show NAME", "Show a thread and its files", func(ctx context.Context, s *host.Session, args []string) error {
		contents, err := s.Thread(ctx, args[0])
		if err != nil {
			return err
		}
		return a.print(contents, func(w io.Writer) { render.Thread(w, contents) })
	})
	remove := a.command("delete NAME", "Delete a thread's variables and files", func(ctx context.Context, s *host.Session, args []string) error {
		if err := s.DeleteThread(ctx, args[0]); err != nil {
			return err
		}
		return a.print(map[string]string{"deleted": args[0]}, func(w io.Writer) { fmt.Fprintf(w, "Deleted the thread %s.\n", args[0]) })
	})
	return group("threads", "List threads, and fetch or add their files", listFlags(list, &filter), show, remove, a.getFileCommand(), a.putFileCommand())
}

func (a *app) getFileCommand() *cobra.Command {
	var output string
	cmd := a.command("get NAME PATH", "Write one of a thread's files to stdout", func(ctx context.Context, s *host.Session, args []string) error {
		data, err := s.ReadFile(ctx, args[0], args[1])
		if err != nil {
			return err
		} else if output != "" {
			return os.WriteFile(output, data, 0o600)
		}
		_, err = fmt.Print(forFile(os.Stdout, string(data)))
		return err
	})
	cmd.Flags().StringVarP(&output, "output", "o", "", "write to this `FILE` instead")
	return cmd
}

func (a *app) putFileCommand() *cobra.Command {
	var path string
	cmd := a.command("put NAME FILE|-", "Put a file into a thread", func(ctx context.Context, s *host.Session, args []string) error {
		if args[1] == "-" && path == "" {
			return actions.Errorf(host.ErrInvalid, "name the file with --path")
		}
		file, err := openInput(args[1])
		if err != nil {
			return err
		}
		defer file.Close()
		data, err := io.ReadAll(io.LimitReader(file, int64(a.config.HighestLimits().Files)+1))
		if err != nil {
			return err
		}
		info, err := s.WriteFile(ctx, args[0], cmp.Or(path, filepath.Base(args[1])), data)
		if err != nil {
			return err
		}
		return a.print(info, func(w io.Writer) {
			fmt.Fprintf(w, "Scripts in the thread %s can read %s.\n", args[0], display.Line(info.Path))
		})
	})
	cmd.Flags().StringVar(&path, "path", "", "its `PATH` under /thread, if not the file's own name")
	return cmd
}
