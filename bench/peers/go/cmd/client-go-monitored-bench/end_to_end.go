package main

// The end-to-end row: an informer, a handler that enqueues, and a worker that reads the store.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"reconq/bench/peers/workloads"
)

// reconciler belongs to the one worker until that has ended.
type reconciler struct {
	store       cache.Store
	lastVersion int32
	// caughtUp gets a value once every listed object has been read, and another once every last
	// version has.
	caughtUp chan struct{}

	read        []int32 // The version last read of each object, or -1.
	runs, wrong int
	reached     int // How often an object was first read at version 0, or at the last.
}

func newReconciler(store cache.Store, updates *workloads.Updates) *reconciler {
	return &reconciler{
		store:       store,
		lastVersion: int32(updates.Passes),
		caughtUp:    make(chan struct{}, 2),
		read:        slices.Repeat([]int32{-1}, updates.Objects),
	}
}

func (r *reconciler) reconcile(key string) {
	r.runs++
	stored, _, _ := r.store.GetByKey(key)
	found, ok := stored.(*object)
	if !ok || found.version < r.read[found.index] {
		r.wrong++
		return
	}
	if found.version == r.read[found.index] {
		return
	}
	r.read[found.index] = found.version
	if found.version == 0 || found.version == r.lastVersion {
		if r.reached++; r.reached%len(r.read) == 0 {
			r.caughtUp <- struct{}{}
		}
	}
}

func (r *reconciler) work(queue workqueue.TypedRateLimitingInterface[string]) {
	for key, shutdown := queue.Get(); !shutdown; key, shutdown = queue.Get() {
		r.reconcile(key)
		queue.Forget(key)
		queue.Done(key)
	}
}

func (r *reconciler) check() error {
	if r.wrong != 0 {
		return fmt.Errorf("%d runs found no object, or an older one than before", r.wrong)
	}
	if oldest := slices.Min(r.read); oldest != r.lastVersion {
		return fmt.Errorf("an object was last read at version %d, not %d", oldest, r.lastVersion)
	}
	return nil
}

func endToEnd() (workloads.Figures, error) {
	updates := workloads.NewUpdates(100_000, 10)
	source, queue := newSource(updates), newQueue[string]()
	informer := cache.NewSharedIndexInformer(source.listWatch(), &object{}, 0, cache.Indexers{})

	allHandled, unhandled := make(chan struct{}), updates.Objects*(updates.Passes+1)
	enqueue := func(changed any) {
		queue.Add(changed.(*object).name)
		if unhandled--; unhandled == 0 {
			close(allHandled)
		}
	}
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    enqueue,
		UpdateFunc: func(_, changed any) { enqueue(changed) },
	}); err != nil {
		return nil, err
	}

	var worker sync.WaitGroup
	reconciler := newReconciler(informer.GetStore(), updates)
	worker.Go(func() { reconciler.work(queue) })
	go informer.RunWithContext(context.Background())
	<-reconciler.caughtUp

	result := updates.Time(func() {
		source.sendUpdates()
		<-reconciler.caughtUp
	})
	<-allHandled // The store runs ahead of the handler, so some events may be left.
	queue.ShutDown()
	worker.Wait()
	return result, errors.Join(reconciler.check(), checkMetrics(reconciler.runs))
}
