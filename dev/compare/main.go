// Command compare runs zabd and Apache ZooKeeper in turn on this machine, and
// prints their figures and ratios as a Markdown table. `make bench` runs it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/zabotage/zabotage/internal/testenv/loopback"
)

// contender is one of the servers compared.
type contender struct {
	name   string
	server loopback.Server
	warmUp time.Duration
}

// plan is what the flags ask for.
type plan struct {
	contenders []contender
	stages     []stage
	rounds     int
	duration   time.Duration
	dir        string
	// shrink divides the counts of sessions, watches and nodes, for trying the benchmark out.
	shrink int
	config map[string]string
}

func main() {
	log.SetFlags(log.Ltime)
	p, err := parseFlags(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	results, err := p.run(ctx)
	stop()
	p.writeTable(os.Stdout, results)
	if err != nil {
		log.Fatal(err)
	}
}

func parseFlags(args []string) (*plan, error) {
	p := &plan{config: map[string]string{}}
	var names []string
	for _, s := range stages {
		names = append(names, s.name)
	}
	flags := flag.NewFlagSet("compare", flag.ExitOnError)
	zabd := flags.String("zabd", "bin/zabd", "the zabd binary")
	baseline := flags.String("baseline", "", "another zabd binary, such as the last release's, to measure in each round as well")
	servers := flags.String("servers", "zabd,apache", "the servers to run")
	rows := flags.String("rows", strings.Join(names, ","), "the groups of rows to measure")
	warmUp := flags.Duration("warm-up", 40*time.Second, "Apache's warm-up; zabd gets a tenth of it")
	flags.IntVar(&p.rounds, "rounds", 3, "how many times to measure each row; the table has the median")
	flags.DurationVar(&p.duration, "duration", 5*time.Second, "how long each rate is measured")
	flags.StringVar(&p.dir, "dir", "", "where the data directories go; must be a real disk (default: the temporary directory)")
	flags.IntVar(&p.shrink, "shrink", 1, "divide the counts of sessions, watches and nodes by this")
	flags.Func("set", "a zoo.cfg `key=value` for every server; may be repeated", func(setting string) error {
		key, value, ok := strings.Cut(setting, "=")
		if !ok {
			return errors.New("must be key=value")
		}
		p.config[key] = value
		return nil
	})
	_ = flags.Parse(args) // exits on an error
	if flags.NArg() > 0 || p.rounds < 1 || p.shrink < 1 || p.shrink > 100 || p.duration <= 0 {
		return nil, errors.New("takes only flags; -rounds and -duration must be positive, and -shrink from 1 to 100")
	}

	chosen := strings.Split(*rows, ",")
	for _, name := range chosen {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("-rows has %q, which is not among %s", name, strings.Join(names, ", "))
		}
	}
	p.stages = slices.DeleteFunc(slices.Clone(stages), func(s stage) bool { return !slices.Contains(chosen, s.name) })
	for name := range strings.SplitSeq(*servers, ",") {
		switch name {
		case "zabd":
			p.contenders = append(p.contenders, contender{name, loopback.Server{Command: []string{*zabd}}, *warmUp / 10})
		case "apache":
			if _, err := os.Stat(loopback.ApacheJar); err != nil {
				return nil, fmt.Errorf("install Debian's package zookeeper: %w", err)
			}
			// The heap limit is the one in Apache's own zkEnv.sh.
			p.contenders = append(p.contenders, contender{name, loopback.Apache("-Xmx1000m"), *warmUp})
		default:
			return nil, fmt.Errorf("-servers has %q, which is neither zabd nor apache", name)
		}
	}
	if *baseline != "" {
		if _, err := exec.LookPath(*baseline); err != nil {
			return nil, fmt.Errorf("-baseline: %w", err)
		}
		p.contenders = slices.Insert(p.contenders, 0, contender{baselineName, loopback.Server{Command: []string{*baseline}}, *warmUp / 10})
	}
	return p, nil
}

const baselineName = "baseline"

// order has the baseline trade places with the next server in every other round, so that neither always goes first.
func (p *plan) order(round int) []contender {
	order := slices.Clone(p.contenders)
	if round%2 == 0 && order[0].name == baselineName {
		order[0], order[1] = order[1], order[0]
	}
	return order
}

// run goes on after a failed round, so that one mishap does not cost the others' figures.
func (p *plan) run(ctx context.Context) (*results, error) {
	all := &results{}
	var failures error
	for round := 1; round <= p.rounds; round++ {
		for _, c := range p.order(round) {
			log.Printf("round %d of %d: %s", round, p.rounds, c.name)
			if err := p.measure(ctx, c, all); err != nil {
				log.Print(err)
				failures = errors.Join(failures, fmt.Errorf("round %d, %s: %w", round, c.name, err))
			}
			if ctx.Err() != nil {
				return all, failures
			}
		}
	}
	return all, failures
}

// measure takes a new ensemble through every stage.
func (p *plan) measure(ctx context.Context, c contender, all *results) error {
	dir, err := os.MkdirTemp(p.dir, "zabotage-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	syscall.Sync() // or this server would wait for the disk to take what the build, or the last one, left
	e, err := loopback.Start(ctx, loopback.Options{Server: c.server, Dir: dir, Nodes: 3, Config: p.config})
	if err != nil {
		return err
	}
	defer e.Close()
	t := &trial{plan: p, ensemble: e, record: func(r row, value float64) {
		if ctx.Err() == nil {
			log.Printf("  %s: %s", r.title, r.format(value))
			all.add(r, c.name, value)
		}
	}}
	if err := t.warmUp(ctx, c.warmUp); err != nil {
		return fmt.Errorf("warming up: %w", err)
	}
	for _, s := range p.stages {
		if err := errors.Join(s.run(t, ctx), ctx.Err()); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}
