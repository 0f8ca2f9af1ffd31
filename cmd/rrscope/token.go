package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/rrscope/rrscope/app/access"
	"github.com/rrscope/rrscope/store"
)

// databaseIn returns the path of a service's database. A command must not make a new one
// by mistake: a token created there would open nothing.
func databaseIn(data string) (string, error) {
	path := filepath.Join(data, "rrscope.db")
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%w\nStart the service once, or set RRSCOPE_DATA to its data directory. "+
			"With Compose, put `docker compose exec rrscope` before this command", err)
	}
	return path, nil
}

// storeCommand is a command that works on the data directory itself, whether or not the service runs.
type storeCommand func(cmd *cobra.Command, db *store.Store, args []string) error

func (run storeCommand) in(data *string) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		path, err := databaseIn(*data)
		if err != nil {
			return err
		}
		db, err := store.Open(cmd.Context(), path)
		if err != nil {
			return err
		}
		return errors.Join(run(cmd, db, args), db.Close())
	}
}

func tokenCommand() *cobra.Command {
	var data string
	withStore := func(run storeCommand) func(*cobra.Command, []string) error { return run.in(&data) }
	cmd := &cobra.Command{
		Use: "token", Short: "Create, list and revoke tokens", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	addDataFlag(cmd.PersistentFlags(), &data)
	cmd.AddCommand(
		&cobra.Command{Use: "create NAME", Short: "Make a token and print it, once", Args: cobra.ExactArgs(1), RunE: withStore(createToken)},
		&cobra.Command{Use: "list", Short: "List the tokens' names", Args: cobra.NoArgs, RunE: withStore(listTokens)},
		&cobra.Command{Use: "revoke NAME", Short: "End a token's use, at once", Args: cobra.ExactArgs(1), RunE: withStore(revokeToken)},
	)
	return cmd
}

func createToken(cmd *cobra.Command, db *store.Store, args []string) error {
	secret, err := access.NewTokens(db, "").Create(cmd.Context(), args[0])
	if err == nil {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), secret)
	}
	return err
}

func listTokens(cmd *cobra.Command, db *store.Store, _ []string) error {
	tokens, err := db.Tokens(cmd.Context())
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tCREATED\tREVOKED")
	for _, token := range tokens {
		revoked := "-"
		if !token.RevokedAt.IsZero() {
			revoked = token.RevokedAt.Format(time.RFC3339)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", token.Name, token.CreatedAt.Format(time.RFC3339), revoked)
	}
	return table.Flush()
}

func revokeToken(cmd *cobra.Command, db *store.Store, args []string) error {
	if err := access.NewTokens(db, "").Revoke(cmd.Context(), args[0]); err != nil {
		return err
	}
	cmd.Printf("Revoked %s.\n", args[0])
	return nil
}
