package main

import (
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// timed repeats read for at least that many seconds, and returns the mean time and the count.
func timed(seconds float64, read func() int) reply {
	start := time.Now()
	for calls := 1; ; calls++ {
		found := read()
		if elapsed := time.Since(start).Seconds(); elapsed >= seconds {
			return reply{"seconds": elapsed / float64(calls), "found": found}
		}
	}
}

func timeReads(pods coreinformers.PodInformer, namespace string, c command) reply {
	lister := pods.Lister()
	each := func(holds func(*corev1.Pod) bool) func() int {
		return func() (found int) {
			for _, name := range c.Names {
				if holds(must(lister.Pods(namespace).Get(name))) {
					found++
				}
			}
			return found
		}
	}
	scan := func() (found int) {
		for _, pod := range must(lister.List(labels.Everything())) {
			if pod.Status.Phase == corev1.PodRunning {
				found++
			}
		}
		return found
	}
	answer := reply{}
	answer["first_scan"] = timed(0, scan)
	answer["scan"] = timed(c.Seconds, scan)
	answer["get"] = timed(c.Seconds, each(func(pod *corev1.Pod) bool { return pod.Name != "" }))
	answer["typed"] = timed(c.Seconds, each(func(pod *corev1.Pod) bool {
		return pod.Spec.Containers[0].Image != ""
	}))
	answer["selector"] = timed(c.Seconds, func() int {
		return len(must(lister.List(must(labels.Parse(c.Selector)))))
	})
	check(pods.Informer().AddIndexers(cache.Indexers{"app": func(obj any) ([]string, error) {
		return []string{obj.(*corev1.Pod).Labels["app"]}, nil
	}}))
	answer["index"] = timed(c.Seconds, func() int {
		return len(must(pods.Informer().GetIndexer().ByIndex("app", c.App)))
	})
	return answer
}

func timeQueue(c command) reply {
	keys := make([]string, c.Count)
	for i := range keys {
		keys[i] = fmt.Sprintf("default/pod-%d", i)
	}
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
	defer queue.ShutDown()
	fill := func() {
		for _, key := range keys {
			queue.Add(key)
		}
	}
	take := func(count int) {
		for i := 0; i < count; i++ {
			key, _ := queue.Get()
			queue.Done(key)
		}
	}

	start := time.Now()
	fill()
	take(c.Count)
	alone := time.Since(start).Seconds()

	var workers sync.WaitGroup
	start = time.Now()
	for i := 0; i < c.Workers; i++ {
		workers.Add(1)
		go func() {
			defer workers.Done()
			take(c.Count / c.Workers)
		}()
	}
	fill()
	workers.Wait()
	return reply{"alone": alone, "shared": time.Since(start).Seconds()}
}
