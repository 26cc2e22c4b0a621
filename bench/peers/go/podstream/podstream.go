// Package podstream is what kube-replay-server and its clients agree on. bench/kube/main.cpp has the
// same in C++.
//
// A client gets two ConfigMaps. Either has the Plan. The server holds back the watch's events until
// Start is asked for, and that one's "served" has the watch's content type and version of HTTP.
package podstream

import (
	"fmt"
	"hash/fnv"

	corev1 "k8s.io/api/core/v1"
)

// The ConfigMaps' namespace and names.
const (
	Namespace = "replay"
	Describe  = "describe"
	Start     = "start"
)

// A Plan is what a client must find.
type Plan struct {
	Listed int    // Pods in the list.
	Events int    // Events in the watch.
	Left   int    // Pods after the watch.
	Digest uint32 // The sum of their digests.
}

// Data is the plan as a ConfigMap holds it.
func (p Plan) Data() map[string]string {
	return map[string]string{"plan": fmt.Sprint(p.Listed, p.Events, p.Left, p.Digest)}
}

// ReadPlan undoes Data.
func ReadPlan(data map[string]string) (p Plan, err error) {
	_, err = fmt.Sscan(data["plan"], &p.Listed, &p.Events, &p.Left, &p.Digest)
	return p, err
}

// Key is the pod's key in a store.
func Key(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

// Digest is FNV-1a over fields from the start, the middle and the end of the pod.
func Digest(pod *corev1.Pod) uint32 {
	hash := fnv.New32a()
	hash.Write([]byte(Key(pod) + string(pod.UID) + pod.ResourceVersion +
		pod.Spec.Containers[0].Image + pod.Spec.NodeName + string(pod.Status.QOSClass)))
	return hash.Sum32()
}
