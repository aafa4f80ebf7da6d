package command

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/zabotage/zabotage/internal/bench"
)

func newBenchCommand() *cobra.Command {
	var (
		load             bench.Load
		warmUp, duration time.Duration
		asJSON           bool
	)
	cmd := &cobra.Command{
		Use:   "bench HOST[:PORT][,HOST[:PORT]...]",
		Short: "Measure the throughput and latency of a running ensemble",
		Long: `bench loads any ensemble that speaks ZooKeeper's protocol with setData and getData,
as fast as it answers. It works under a new node, /zabotage-bench-*, and removes it.`,
		Example: `  zabotage bench localhost:2181,localhost:2182,localhost:2183 --reads 90
  zabotage bench localhost --connections 1 --in-flight 1 --value-bytes 100`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			addresses, err := bench.ParseAddresses(args)
			if err != nil {
				return badInput(err)
			}
			if duration <= 0 || warmUp < 0 {
				return badInput(errors.New("--duration must be positive, and --warm-up cannot be negative"))
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "warming up for %v, then measuring for %v\n", warmUp, duration)
			r, err := load.Run(cmd.Context(), addresses, bench.Timed(warmUp, duration))
			switch {
			case errors.Is(err, bench.ErrBadLoad):
				return badInput(err)
			case err != nil:
				return err
			case asJSON:
				return errors.Join(json.NewEncoder(cmd.OutOrStdout()).Encode(r), cmd.Context().Err())
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%.0f operations a second (%d in %.1f s)\n", r.PerSecond, r.Operations, r.Seconds)
			fmt.Fprintf(cmd.OutOrStdout(), "latency: median %.2f ms, 99%% %.2f ms, 99.9%% %.2f ms, longest %.2f ms\n", r.Median, r.P99, r.P999, r.Max)
			return cmd.Context().Err()
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&load.Connections, "connections", 30, "open `N` sessions, spread over the servers")
	flags.IntVar(&load.InFlight, "in-flight", 32, "keep `N` requests in flight on each")
	flags.IntVar(&load.ValueBytes, "value-bytes", 1024, "write and read values of `N` bytes")
	flags.IntVar(&load.ReadPercent, "reads", 0, "make this `PERCENT` of the requests reads")
	flags.DurationVar(&warmUp, "warm-up", 2*time.Second, "apply the load for `D` before measuring; a new JVM needs 40s")
	flags.DurationVar(&duration, "duration", 10*time.Second, "measure for `D`")
	flags.BoolVar(&asJSON, "json", false, "print the result as JSON")
	return cmd
}
