package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/host"
)

func doctorCommand() *cobra.Command {
	var cfg config.Config
	cmd := &cobra.Command{
		Use: "doctor", Short: "Try everything that the service needs from this machine", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := os.MkdirAll(cfg.Data, 0o700); err != nil {
				return fmt.Errorf("cannot make the data directory: %w", err)
			}
			report := host.Doctor(cmd.Context(), cfg)
			for _, check := range report.Checks {
				fmt.Fprintf(cmd.OutOrStdout(), "%-5s %-17s %s\n", verdict(check), check.Name, check.Detail)
				if check.Fix != "" {
					fmt.Fprintf(cmd.OutOrStdout(), "%-23s %s\n", "", check.Fix)
				}
			}
			if !report.OK() {
				return errors.New("the service cannot work here until that is fixed")
			}
			return nil
		},
	}
	addAppFlags(cmd.Flags(), &cfg)
	return cmd
}

func verdict(check host.Check) string {
	switch {
	case check.OK:
		return "ok"
	case check.Optional:
		return "note"
	}
	return "FAIL"
}
