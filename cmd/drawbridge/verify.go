package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/drawbridge/drawbridge/host"
)

// maxCheckpointFile is far more than any checkpoint takes.
const maxCheckpointFile = 64 << 10

func (a *app) verifyAuditCommand() *cobra.Command {
	var proofs host.Proofs
	var checkpointFiles []string
	var exportFile string

	cmd := a.ownerCommand("verify", "Check the audit log against its checkpoints, and receipts against the log",
		func(ctx context.Context, _ []string) error { return a.verifyLog(ctx, proofs, checkpointFiles) })
	verifyLog := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !cmd.Flags().Changed("export") {
			return verifyLog(cmd, args)
		}
		a.parsed = true
		return a.verifyExport(exportFile, proofs.Keys)
	}

	flags := cmd.Flags()
	flags.StringArrayVar(&proofs.Heads, "head", nil, "a `HEAD` that an earlier check printed")
	flags.StringArrayVar(&checkpointFiles, "checkpoint", nil, "a `FILE` with a checkpoint that a webhook got")
	flags.StringArrayVar(&proofs.Keys, "key", nil, "a public `KEY` to trust, as the command audit key prints it")
	flags.StringVar(&exportFile, "export", "", "check this exported `FILE` against --key, with no config or state")
	cmd.MarkFlagsMutuallyExclusive("export", "head")
	cmd.MarkFlagsMutuallyExclusive("export", "checkpoint")
	return cmd
}

func (a *app) verifyLog(ctx context.Context, proofs host.Proofs, checkpointFiles []string) error {
	for _, path := range checkpointFiles {
		text, err := readText(path, maxCheckpointFile)
		if err != nil {
			return err
		}
		proofs.Checkpoints = append(proofs.Checkpoints, string(text))
	}
	verified, err := a.host.VerifyAudit(ctx, proofs)
	if err != nil {
		return err
	}
	return a.print(verified, func(w io.Writer) {
		writeFindings(w, verified)
		if verified.Head != "" {
			fmt.Fprintln(w, "Keep its head elsewhere. With it, a later check does not rest on this machine:")
			fmt.Fprintf(w, "  %s audit verify --head %s\n", a.invocation(), verified.Head)
		}
	})
}

func (a *app) verifyExport(path string, keys []string) error {
	if keys == nil {
		return invalidf("--export needs --key, with what `drawbridge audit key` prints where the export was made")
	}
	file, err := openInput(path)
	if err != nil {
		return err
	}
	defer file.Close()

	verified, err := host.VerifyAuditExport(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), keys...)
	if err != nil {
		return err
	}
	return a.print(verified, func(w io.Writer) { writeFindings(w, verified) })
}

func writeFindings(w io.Writer, verified host.Verification) {
	for _, finding := range verified.Findings() {
		fmt.Fprintln(w, finding)
	}
}
