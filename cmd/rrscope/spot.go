package main

import (
	"cmp"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rrscope/rrscope/internal/handover"
)

// spotOptions say where a debugger starts, on a command line or in an editor's launch configuration.
type spotOptions struct {
	Session string `json:"session"`
	Moment  string `json:"moment,omitempty"`
	Thread  uint   `json:"thread,omitempty"`
	Frame   *uint  `json:"frame,omitempty"`
}

func (o *spotOptions) addFlags(cmd *cobra.Command) {
	o.Frame = new(uint)
	cmd.Flags().StringVar(&o.Moment, "moment", "", "where to start; by default where the session is")
	cmd.Flags().UintVar(&o.Thread, "thread", 0, "the thread to show, as the dashboard numbers them")
	cmd.Flags().UintVar(o.Frame, "frame", 0, "the frame to show")
}

// complete follows the parsing of the flags.
func (o *spotOptions) complete(cmd *cobra.Command, session string) {
	if o.Session = session; *o.Frame == 0 && !cmd.Flags().Changed("frame") {
		o.Frame = nil
	}
}

// spot lets the options override what a link says.
func (o spotOptions) spot() (handover.Spot, error) {
	spot, err := handover.SpotOf(o.Session)
	if o.Thread > 1<<30 || (o.Frame != nil && *o.Frame > 1<<30) {
		return spot, errors.New("no thread or frame has such a number")
	}
	spot.Moment, spot.Thread = cmp.Or(strings.TrimSpace(o.Moment), spot.Moment), cmp.Or(int(o.Thread), spot.Thread)
	if o.Frame != nil {
		spot.Frame = new(int(*o.Frame))
	}
	return spot, err
}
