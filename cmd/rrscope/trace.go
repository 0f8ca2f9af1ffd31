package main

import (
	"errors"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/store"
)

func traceCommand() *cobra.Command {
	var data string
	cmd := &cobra.Command{
		Use: "trace", Short: "List and delete traces, even on a full disk or with the service down", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	addDataFlag(cmd.PersistentFlags(), &data)
	cmd.AddCommand(&cobra.Command{
		Use: "list", Short: "List the service's own traces, newest first", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return listTraces(cmd, data) },
	}, &cobra.Command{
		Use: "delete NAME...", Short: "Delete traces for good", Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error { return deleteTraces(cmd, data, names) },
	})
	return cmd
}

func openShelf(data string, onDelete func(*traces.Trace)) (traces.Shelf, error) {
	if _, err := databaseIn(data); err != nil {
		return traces.Shelf{}, err
	}
	return traces.OpenShelf(data, onDelete)
}

func listTraces(cmd *cobra.Command, data string) error {
	shelf, err := openShelf(data, nil)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tSIZE\tCREATED")
	for _, entry := range shelf.List() {
		fmt.Fprintf(table, "%s\t%s\t%s\n", printable(entry.Name), humanize.IBytes(uint64(entry.Size)), entry.CreatedAt.UTC().Format(time.RFC3339))
	}
	return table.Flush()
}

// deleteTraces opens the database only afterwards, when there is room for it.
func deleteTraces(cmd *cobra.Command, data string, names []string) error {
	var deleted, ids []string
	shelf, failures := openShelf(data, func(t *traces.Trace) { ids = append(ids, t.ID) })
	if failures != nil {
		return failures
	}
	for _, name := range names {
		entry, err := shelf.Delete(name)
		if fault.CodeOf(err) == fault.NotFound {
			err = fmt.Errorf("there is no trace named %q: `rrscope trace list` shows the names", name)
		}
		if failures = errors.Join(failures, err); err == nil {
			cmd.Printf("Deleted %s, which took %s.\n", printable(entry.Name), humanize.IBytes(uint64(entry.Size)))
			deleted = append(deleted, entry.Name)
		}
	}
	forget := storeCommand(func(cmd *cobra.Command, db *store.Store, _ []string) (err error) {
		for _, name := range deleted {
			err = errors.Join(err, db.LogDeletion(cmd.Context(), name))
		}
		for _, id := range ids {
			err = errors.Join(err, db.DeleteAnswers(cmd.Context(), id))
		}
		return err
	})
	return errors.Join(failures, forget.in(&data)(cmd, nil))
}
