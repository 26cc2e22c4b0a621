// Command client-go-oracle runs client-go's workqueue on seeded random steps, and writes them with
// its answers, for reconq-oracle to replay. tests/traces/README.md gives the format.
//
// Each trace follows a line "# trace SEED", and the last line is "# end: N steps".
package main

import (
	"bufio"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"runtime"
	"testing"
	"testing/synctest"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("client-go-oracle: ")
	seed := flag.Uint64("seed", 1, "chooses the traces")
	least := flag.Int("steps", 100_000, "write traces until they have this many steps")
	only := flag.Uint64("trace", 0, "write only the trace that has this seed")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	// The two goroutines take turns, so a second core would only add wake-ups.
	runtime.GOMAXPROCS(1)

	// The token bucket reads the time package, which only a synctest bubble can fake, and only a
	// test can start one.
	write := func(t *testing.T) {
		out := bufio.NewWriterSize(os.Stdout, 1<<16)
		steps := 0
		trace := func(traceSeed uint64) {
			synctest.Test(t, func(*testing.T) { steps += writeTrace(out, traceSeed) })
			if err := out.Flush(); err != nil {
				log.Fatal(err)
			}
		}
		if *only != 0 {
			trace(*only)
		} else {
			for seeds := rand.NewPCG(*seed, 0); steps < *least; {
				trace(max(seeds.Uint64(), 1))
			}
		}
		if _, err := fmt.Printf("# end: %d steps\n", steps); err != nil {
			log.Fatal(err)
		}
		os.Exit(0) // Or the test runner would add its verdict to the output.
	}
	matchAll := func(string, string) (bool, error) { return true, nil }
	testing.Main(matchAll, []testing.InternalTest{{Name: "Oracle", F: write}}, nil, nil)
}
