// Command kube-replay-server plays one prepared list and watch of pods to each informer that comes,
// over TLS on loopback, one informer at a time.
//
// It writes a kubeconfig, prints one line of JSON when it is ready, and serves until its standard
// input ends. Package podstream says how a client starts the watch.
package main

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reconq/bench/peers/podstream"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

type server struct {
	*stream
	// A watch that is open says here how it is served, and is held until that is received.
	waiting chan string
}

func refuse(w http.ResponseWriter, code int, reason metav1.StatusReason, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	json.NewEncoder(w).Encode(metav1.Status{
		TypeMeta: metav1.TypeMeta{Kind: "Status", APIVersion: "v1"},
		Status:   metav1.StatusFailure, Code: int32(code), Reason: reason, Message: message,
	})
}

func (s *server) pods(w http.ResponseWriter, r *http.Request) {
	encoded, query := &s.json, r.URL.Query()
	if strings.HasPrefix(r.Header.Get("Accept"), s.protobuf.listType) {
		encoded = &s.protobuf
	}
	page, _ := strconv.Atoi(query.Get("continue"))
	switch {
	case query.Has("sendInitialEvents"):
		// As a server without streaming lists answers, so that every client takes the paged one.
		refuse(w, 422, metav1.StatusReasonInvalid, "sendInitialEvents is forbidden for watch")
	case !query.Has("watch") && page >= 0 && page < len(encoded.pages):
		w.Header().Set("Content-Type", encoded.listType)
		w.Write(encoded.pages[page])
	case query.Has("watch") && query.Get("resourceVersion") == s.listVersion:
		s.watch(w, r, encoded)
	default:
		refuse(w, 400, metav1.StatusReasonBadRequest, "not part of the replay: "+r.URL.RawQuery)
	}
}

func (s *server) watch(w http.ResponseWriter, r *http.Request, encoded *encoding) {
	w.Header().Set("Content-Type", encoded.watchType)
	w.(http.Flusher).Flush()
	select {
	case s.waiting <- encoded.listType + " " + r.Proto:
	case <-r.Context().Done():
		return
	}
	for chunk := range slices.Chunk(encoded.watch, 64<<10) {
		if _, err := w.Write(chunk); err != nil {
			return
		}
	}
	w.(http.Flusher).Flush()
	<-r.Context().Done()
}

func (s *server) control(w http.ResponseWriter, r *http.Request) {
	data := s.plan.Data()
	if r.PathValue("name") == podstream.Start {
		select {
		case data["served"] = <-s.waiting:
		case <-r.Context().Done():
			return
		}
	}
	w.Header().Set("Content-Type", "application/json")
	json.NewEncoder(w).Encode(corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{Kind: "ConfigMap", APIVersion: "v1"},
		ObjectMeta: metav1.ObjectMeta{Namespace: podstream.Namespace, Name: r.PathValue("name")},
		Data:       data,
	})
}

const kubeconfigForm = `apiVersion: v1
kind: Config
current-context: replay
clusters: [{name: replay, cluster: {server: %q, certificate-authority-data: %q}}]
users: [{name: replay, user: {token: replay}}]
contexts: [{name: replay, context: {cluster: replay, user: replay}}]
`

func main() {
	log.SetFlags(0)
	log.SetPrefix("kube-replay-server: ")
	recording := flag.String("recording", "", "a gzipped watch of pods (required)")
	kubeconfig := flag.String("kubeconfig", "", "the file to write (required)")
	pods := flag.Int("pods", 1000, "pods in the list")
	copies := flag.Int("copies", 1, "copies of the recording in the watch")
	flag.Parse()
	if flag.NArg() > 0 || *recording == "" || *kubeconfig == "" || *pods < 1 || *copies < 1 {
		flag.Usage()
		os.Exit(2)
	}

	s := server{newStream(readRecording(*recording), *pods, *copies), make(chan string)}
	debug.FreeOSMemory() // Now, or it would happen during a run.
	routes := http.NewServeMux()
	routes.HandleFunc("GET /api/v1/pods", s.pods)
	routes.HandleFunc("GET /api/v1/namespaces/"+podstream.Namespace+"/configmaps/{name}", s.control)
	// HTTP/1.1 only. client-go would choose HTTP/2, which slows both it and this server.
	listener := httptest.NewTLSServer(routes)

	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: listener.Certificate().Raw})
	text := fmt.Appendf(nil, kubeconfigForm, listener.URL, base64.StdEncoding.EncodeToString(authority))
	check(os.WriteFile(*kubeconfig, text, 0o600))
	check(json.NewEncoder(os.Stdout).Encode(map[string]int{
		"listed":         s.plan.Listed,
		"events":         s.plan.Events,
		"left":           s.plan.Left,
		"json_bytes":     len(s.json.watch),
		"protobuf_bytes": len(s.protobuf.watch),
	}))
	io.Copy(io.Discard, os.Stdin)
}
