package main

// Makes the list and the watch from the recording, in both of the API server's encodings.

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"reconq/bench/peers/podstream"
)

const pageSize = 500

type event struct {
	Type string          `json:"type"`
	Text json.RawMessage `json:"object"`
	pod  corev1.Pod
}

// An encoding holds every byte that a client is sent.
type encoding struct {
	listType, watchType string
	pages               [][]byte
	watch               []byte
}

type stream struct {
	json, protobuf encoding
	listVersion    string
	plan           podstream.Plan
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func readRecording(path string) (events []event) {
	decoder := json.NewDecoder(must(gzip.NewReader(bufio.NewReader(must(os.Open(path))))))
	for {
		var next event
		err := decoder.Decode(&next)
		if errors.Is(err, io.EOF) {
			return events
		}
		check(err)
		check(json.Unmarshal(next.Text, &next.pod))
		events = append(events, next)
	}
}

// copied gives the pod a name and a uid that belong to one copy, and a new version. The rest of its
// text is as the real server wrote it.
func (e event) copied(copy, version int) event {
	replace := func(field, before, after string) string {
		old := fmt.Appendf(nil, "%q:%q", field, before)
		if !bytes.Contains(e.Text, old) {
			check(fmt.Errorf("a recorded pod lacks %s", old))
		}
		e.Text = bytes.Replace(e.Text, old, fmt.Appendf(nil, "%q:%q", field, after), 1)
		return after
	}
	pod := &e.pod
	pod.Name = replace("name", pod.Name, pod.Name+"-"+strconv.FormatInt(int64(copy), 36))
	pod.UID = types.UID(replace("uid", string(pod.UID), fmt.Sprintf("%08x%s", copy, pod.UID[8:])))
	pod.ResourceVersion = replace("resourceVersion", pod.ResourceVersion, strconv.Itoa(version))
	return e
}

func envelope(kind string, message []byte) []byte {
	wrapped := runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: "v1", Kind: kind}, Raw: message}
	return append([]byte("k8s\x00"), must(wrapped.Marshal())...)
}

func (s *stream) addPage(items []event, last bool) {
	list := corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: s.listVersion}}
	if !last {
		list.Continue = strconv.Itoa(len(s.json.pages) + 1)
	}
	var texts [][]byte
	for _, item := range items {
		list.Items = append(list.Items, item.pod)
		// A list's items have no kind.
		rest := bytes.TrimPrefix(item.Text[1:], []byte(`"kind":"Pod","apiVersion":"v1",`))
		texts = append(texts, append([]byte("{"), rest...))
	}
	s.json.pages = append(s.json.pages, fmt.Appendf(nil,
		`{"kind":"PodList","apiVersion":"v1","metadata":%s,"items":[%s]}`+"\n",
		must(json.Marshal(list.ListMeta)), bytes.Join(texts, []byte(","))))
	s.protobuf.pages = append(s.protobuf.pages, envelope("PodList", must(list.Marshal())))
}

func (s *stream) addEvent(e event) {
	s.json.watch = fmt.Appendf(s.json.watch, `{"type":%q,"object":%s}`+"\n", e.Type, e.Text)
	wrapped := metav1.WatchEvent{Type: e.Type}
	wrapped.Object.Raw = envelope("Pod", must(e.pod.Marshal()))
	frame := must(wrapped.Marshal())
	s.protobuf.watch = binary.BigEndian.AppendUint32(s.protobuf.watch, uint32(len(frame)))
	s.protobuf.watch = append(s.protobuf.watch, frame...)
}

// newStream lists pods in the states that were recorded. Its watch interleaves copies of the whole
// recording, each with pods of its own.
func newStream(recording []event, pods, copies int) *stream {
	const protobuf = runtime.ContentTypeProtobuf
	version := 10_000_000
	s := &stream{
		json:        encoding{listType: runtime.ContentTypeJSON, watchType: runtime.ContentTypeJSON},
		protobuf:    encoding{listType: protobuf, watchType: protobuf + ";stream=watch"},
		listVersion: strconv.Itoa(version + pods),
		plan:        podstream.Plan{Listed: pods, Events: copies * len(recording)},
	}
	state := map[string]uint32{}
	next := func(e event, copy int) event {
		version++
		e = e.copied(copy, version)
		state[podstream.Key(&e.pod)] = podstream.Digest(&e.pod)
		return e
	}

	var page []event
	for i := range pods {
		page = append(page, next(recording[i%len(recording)], copies+i))
		if last := i == pods-1; last || len(page) == pageSize {
			s.addPage(page, last)
			page = nil
		}
	}
	for _, recorded := range recording {
		for copy := range copies {
			e := next(recorded, copy)
			s.addEvent(e)
			if e.Type == "DELETED" {
				delete(state, podstream.Key(&e.pod))
			}
		}
	}
	s.plan.Left = len(state)
	for _, digest := range state {
		s.plan.Digest += digest
	}
	return s
}
