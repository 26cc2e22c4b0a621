package main

// The in-memory source of the end-to-end row.

import (
	"context"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"reconq/bench/peers/workloads"
)

// object is as small as an informer allows. Its name is the whole key, and it has no namespace, so
// the informer finds its key without allocating.
type object struct {
	*metav1.ObjectMeta // Empty and shared. It supplies the rest of metav1.Object.

	name, resourceVersion string
	index, version        int32
}

func (o *object) GetName() string                  { return o.name }
func (o *object) GetResourceVersion() string       { return o.resourceVersion }
func (o *object) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (o *object) DeepCopyObject() runtime.Object   { return new(*o) }

// source lists version 0 of each object, and sends the later versions when asked.
type source struct {
	listed  metav1.List
	updated []object
	events  chan watch.Event
}

func newSource(updates *workloads.Updates) *source {
	// The channel has room for every event. A sender that had to wait would cost the reflector wake-ups.
	count := updates.Objects * updates.Passes
	s := &source{updated: make([]object, 0, count), events: make(chan watch.Event, count)}
	empty := new(metav1.ObjectMeta)
	for version := range updates.Passes + 1 {
		// The informer takes an update that keeps its resource version for a resync.
		resourceVersion := strconv.Itoa(version + 1)
		at := func(index int) object {
			return object{empty, updates.Key(index), resourceVersion, int32(index), int32(version)}
		}
		for position := range updates.Objects {
			if version == 0 {
				s.listed.Items = append(s.listed.Items, runtime.RawExtension{Object: new(at(position))})
			} else {
				s.updated = append(s.updated, at(updates.Index(position)))
			}
		}
	}
	return s
}

func (s *source) listWatch() cache.ListerWatcher {
	return cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
		ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
			return &s.listed, nil
		},
		WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) {
			return watch.NewProxyWatcher(s.events), nil
		},
	}, s)
}

// IsWatchListSemanticsUnSupported makes the reflector list, and not ask for a streaming list.
func (*source) IsWatchListSemanticsUnSupported() bool { return true }

func (s *source) sendUpdates() {
	for i := range s.updated {
		s.events <- watch.Event{Type: watch.Modified, Object: &s.updated[i]}
	}
}
