// Command client-go-candidate campaigns for a Lease with client-go's leader election, and logs when
// it leads, so that a test can show that it never does so together with a reconq candidate.
//
// A line of the log is "gain", "lead" or "loss", the identity, and CLOCK_MONOTONIC in nanoseconds.
// "lead" comes every 10 ms between a gain and its loss. After a loss it campaigns again, until
// SIGTERM or SIGINT.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func now() int64 {
	var reading unix.Timespec
	check(unix.ClockGettime(unix.CLOCK_MONOTONIC, &reading))
	return reading.Nano()
}

// A journal writes each line at once, so that a kill loses none.
type journal struct {
	file     *os.File
	identity string
	term     sync.Mutex // Held from a gain to its loss.
}

func (j *journal) write(what string, when int64) {
	_, err := fmt.Fprintf(j.file, "%s %s %d\n", what, j.identity, when)
	check(err)
}

// lead logs one term, which lasts until either context ends.
func (j *journal) lead(term, program context.Context) {
	j.term.Lock()
	defer j.term.Unlock()
	what := "gain"
	// The time is read before the check, so a pause between the two cannot log a time after the end.
	for when := now(); term.Err() == nil && program.Err() == nil; when = now() {
		j.write(what, when)
		what = "lead"
		select {
		case <-term.Done():
		case <-program.Done():
		case <-time.After(10 * time.Millisecond):
		}
	}
	if what == "lead" {
		j.write("loss", now())
	}
}

// awaitLoss returns once the term, if there is one, has been logged to its end.
func (j *journal) awaitLoss() {
	j.term.Lock()
	defer j.term.Unlock()
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("client-go-candidate: ")
	kubeconfig := flag.String("kubeconfig", "", "the kubeconfig file (required)")
	namespace := flag.String("namespace", "default", "the Lease's namespace")
	name := flag.String("name", "", "the Lease's name (required)")
	identity := flag.String("identity", "", "this candidate's identity (required)")
	path := flag.String("log", "", "the file to append to (required)")
	var election leaderelection.LeaderElectionConfig
	flag.DurationVar(&election.LeaseDuration, "lease-duration", 15*time.Second, "how long others wait")
	flag.DurationVar(&election.RenewDeadline, "renew-deadline", 10*time.Second, "how long a leader tries to renew")
	flag.DurationVar(&election.RetryPeriod, "retry-period", 2*time.Second, "the time between tries")
	flag.BoolVar(&election.ReleaseOnCancel, "release-on-cancel", false, "give up the Lease on a signal")
	flag.Parse()
	if flag.NArg() > 0 || *kubeconfig == "" || *name == "" || *identity == "" || *path == "" {
		flag.Usage()
		os.Exit(2)
	}

	// Not BuildConfigFromFlags, which may fall back on the machine's service account.
	file, err := clientcmd.LoadFromFile(*kubeconfig)
	check(err)
	check(clientcmd.ResolveLocalPaths(file))
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	check(err)
	config.QPS = -1 // A test's short periods would meet the default limit of 5 requests a second.
	client, err := coordination.NewForConfig(config)
	check(err)
	record := journal{identity: *identity}
	record.file, err = os.OpenFile(*path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	check(err)

	// client-go asks that the work has stopped before a cancel that releases the Lease.
	program, _ := signal.NotifyContext(context.Background(), unix.SIGTERM, unix.SIGINT)
	campaign, cancel := context.WithCancel(context.Background())
	context.AfterFunc(program, func() {
		record.awaitLoss()
		cancel()
	})

	election.Lock = &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: *namespace, Name: *name},
		Client:     client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: *identity},
	}
	election.Callbacks = leaderelection.LeaderCallbacks{
		OnStartedLeading: func(term context.Context) { record.lead(term, program) },
		OnStoppedLeading: func() {},
	}
	for campaign.Err() == nil {
		elector, err := leaderelection.NewLeaderElector(election)
		check(err)
		elector.Run(campaign)
		record.awaitLoss()
	}
}
