// The client-go subject: a clientset, a SharedInformerFactory and a lister, all on their defaults.
//
//	clientgo protobuf|json NAMESPACE   answer the commands that ../protocol.py describes
//	clientgo encode                    turn lines of JSON Pods into lines of base64 protobuf
//
// The benchmark builds it together with benchmarks/harness/common.go.
package main

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
)

type command struct {
	Op       string   `json:"op"`
	Count    int      `json:"count"`
	Name     string   `json:"name"`
	Record   bool     `json:"record"`
	ReadSpec bool     `json:"read_spec"`
	Names    []string `json:"names"`
	App      string   `json:"app"`
	Selector string   `json:"selector"`
	Seconds  float64  `json:"seconds"`
	Workers  int      `json:"workers"`
}

type reply = map[string]any

// eventCounter is the event handler. The mutex guards every other field.
type eventCounter struct {
	sync.Mutex
	expected command
	count    int
	images   int
	arrivals map[string]int64
	done     chan string
}

func (p *eventCounter) expect(c command) {
	p.Lock()
	defer p.Unlock()
	p.expected, p.count, p.images = c, 0, 0
	p.arrivals, p.done = map[string]int64{}, make(chan string, 1)
}

func (p *eventCounter) seen(obj any) {
	pod := obj.(*corev1.Pod)
	p.Lock()
	defer p.Unlock()
	if p.expected.ReadSpec && pod.Spec.Containers[0].Image != "" {
		p.images++
	}
	if p.expected.Record {
		p.arrivals[pod.ResourceVersion] = time.Now().UnixNano()
	}
	p.count++
	if p.count == p.expected.Count || pod.Name == p.expected.Name {
		select {
		case p.done <- pod.ResourceVersion:
		default:
		}
	}
}

// listCounter shows whether a streaming informer fell back to listing.
type listCounter struct {
	next  http.RoundTripper
	lists *atomic.Int64
}

func (c listCounter) RoundTrip(request *http.Request) (*http.Response, error) {
	if query := request.URL.Query(); !query.Has("watch") && !query.Has("continue") {
		c.lists.Add(1)
	}
	return c.next.RoundTrip(request)
}

func serve(encoding, namespace string) {
	config := must(clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")))
	// Both are set: the generated clients ask for protobuf unless told otherwise.
	config.ContentType = map[string]string{
		"json":     apiruntime.ContentTypeJSON,
		"protobuf": apiruntime.ContentTypeProtobuf,
	}[encoding]
	config.AcceptContentTypes = config.ContentType
	var lists atomic.Int64
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return listCounter{next, &lists} })
	factory := informers.NewSharedInformerFactoryWithOptions(
		must(kubernetes.NewForConfig(config)), 0, informers.WithNamespace(namespace))
	pods := factory.Core().V1().Pods()
	handler := &eventCounter{}
	must(pods.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    handler.seen,
		UpdateFunc: func(_, current any) { handler.seen(current) },
	}))

	input, output := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	check(output.Encode(reply{"version": clientGoVersion() + ", " + runtime.Version()}))
	for {
		var c command
		if err := input.Decode(&c); errors.Is(err, io.EOF) {
			return
		} else {
			check(err)
		}
		answer := reply{}
		switch c.Op {
		case "expect":
			handler.expect(c)
		case "start":
			factory.Start(make(chan struct{}))
		case "wait":
			answer["version"] = <-handler.done
		case "arrivals":
			handler.Lock()
			arrivals := handler.arrivals
			handler.arrivals = map[string]int64{}
			answer = reply{"arrivals": arrivals, "images": handler.images}
			handler.Unlock()
		case "size":
			answer = reply{"size": len(pods.Informer().GetStore().ListKeys()), "lists": lists.Load()}
		case "collect":
			debug.FreeOSMemory()
		case "reads":
			answer = timeReads(pods, namespace, c)
		case "queue":
			answer = timeQueue(c)
		default:
			log.Fatalf("unknown command %q", c.Op)
		}
		check(output.Encode(answer))
	}
}

func encode() {
	for input := json.NewDecoder(os.Stdin); input.More(); {
		var pod corev1.Pod
		check(input.Decode(&pod))
		fmt.Println(base64.StdEncoding.EncodeToString(must(pod.Marshal())))
	}
}

func main() {
	switch args := os.Args[1:]; {
	case len(args) == 1 && args[0] == "encode":
		encode()
	case len(args) == 2 && (args[0] == "json" || args[0] == "protobuf"):
		serve(args[0], args[1])
	default:
		log.Fatal("usage: clientgo protobuf|json NAMESPACE, or clientgo encode")
	}
}
