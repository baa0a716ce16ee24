// Code that both Go subjects use. go.py copies this file beside a subject's main.go to build it.

package main

import (
	"fmt"
	"log"
	"runtime/debug"

	"k8s.io/client-go/kubernetes/scheme"
)

func clientGoVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if module.Path == "k8s.io/client-go" {
				return module.Version
			}
		}
	}
	// A GOPATH build records no module versions. Each API type records the release that introduced it,
	// so use the newest of those.
	newest := 0
	for kind := range scheme.Scheme.AllKnownTypes() {
		object := must(scheme.Scheme.New(kind))
		if dated, ok := object.(interface{ APILifecycleIntroduced() (int, int) }); ok {
			_, minor := dated.APILifecycleIntroduced()
			newest = max(newest, minor)
		}
	}
	return fmt.Sprintf("0.%d (by its newest API type)", newest)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
