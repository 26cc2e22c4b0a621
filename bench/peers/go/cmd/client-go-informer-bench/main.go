// Command client-go-informer-bench runs client-go's typed Pod informer against kube-replay-server,
// and prints its figures as one JSON object. bench/kube/main.cpp is its twin.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	informers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"

	"reconq/bench/peers/podstream"
	"reconq/bench/peers/workloads"
)

// The time that both sides are left alone before their memory is read.
const settle = time.Second

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func connect(kubeconfig, encoding string) *kubernetes.Clientset {
	file := must(clientcmd.LoadFromFile(kubeconfig))
	config := must(clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig())
	config.QPS = -1 // The default of 5 requests a second would hold up the list's pages.
	if encoding == "json" {
		config.ContentType = "application/json" // Its default for pods is protobuf.
	}
	return must(kubernetes.NewForConfig(config))
}

func run(kubeconfig, encoding string) map[string]any {
	client := connect(kubeconfig, encoding)
	ask := func(name string) map[string]string {
		maps := client.CoreV1().ConfigMaps(podstream.Namespace)
		return must(maps.Get(context.Background(), name, metav1.GetOptions{})).Data
	}
	plan := must(podstream.ReadPlan(ask(podstream.Describe)))
	memory := workloads.ReleasedGrowth()

	var told atomic.Int64
	reached := make(chan struct{}, 2)
	count := func() {
		if n := int(told.Add(1)); n == plan.Listed || n == plan.Listed+plan.Events {
			reached <- struct{}{}
		}
	}
	informer := informers.NewPodInformer(client, metav1.NamespaceAll, 0, cache.Indexers{})
	must(informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { count() },
		UpdateFunc: func(_, _ any) { count() },
		DeleteFunc: func(any) { count() },
	}))

	start := time.Now()
	go informer.RunWithContext(context.Background())
	<-reached
	listTime := time.Since(start)
	time.Sleep(settle)
	synced := must(memory())

	start, cpu := time.Now(), workloads.ProcessCPU()
	served, protocol, _ := strings.Cut(ask(podstream.Start)["served"], " ")
	<-reached
	watchTime, cpu := time.Since(start), workloads.ProcessCPU()-cpu
	time.Sleep(settle)
	churned := must(memory())

	found := podstream.Plan{Listed: plan.Listed, Events: int(told.Load()) - plan.Listed}
	for _, pod := range informer.GetStore().List() {
		found.Left++
		found.Digest += podstream.Digest(pod.(*corev1.Pod))
	}
	if found != plan || !strings.HasSuffix(served, encoding) {
		log.Fatalf("found %+v in %s, and expected %+v in %s", found, served, plan, encoding)
	}
	return map[string]any{
		"protocol":                protocol,
		"listed_per_second":       float64(plan.Listed) / listTime.Seconds(),
		"events_per_second":       float64(plan.Events) / watchTime.Seconds(),
		"cpu_us_per_event":        cpu.Seconds() * 1e6 / float64(plan.Events),
		"bytes_per_object":        synced / float64(plan.Listed),
		"bytes_per_object_at_end": churned / float64(plan.Left),
	}
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("client-go-informer-bench: ")
	switch args := os.Args[1:]; {
	case len(args) == 1 && args[0] == "--version":
		check(workloads.PrintVersion("k8s.io/client-go"))
	case len(args) == 2 && (args[1] == "json" || args[1] == "protobuf"):
		check(json.NewEncoder(os.Stdout).Encode(run(args[0], args[1])))
	default:
		log.Fatal("give a kubeconfig and json or protobuf, or --version")
	}
}
