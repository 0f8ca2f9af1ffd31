package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rrscope/rrscope/store"
)

func backupCommand() *cobra.Command {
	var data string
	cmd := &cobra.Command{
		Use: "backup FILE", Short: "Copy the database to a new file, even while the service runs", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			database, err := databaseIn(data)
			if err != nil {
				return err
			}
			file, err := absolutePath(args[0])
			if err != nil {
				return err
			}
			if err := store.Backup(cmd.Context(), database, file); err != nil {
				return fmt.Errorf("no backup was made: %w", err)
			}
			cmd.Printf("Saved the sessions, notes, audit log and tokens to %s. Traces are separate files, under %s.\n", file, data)
			return nil
		},
	}
	addDataFlag(cmd.Flags(), &data)
	return cmd
}
