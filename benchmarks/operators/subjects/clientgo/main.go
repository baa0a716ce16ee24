// The client-go subject: shared informers, listers and a work queue. ../protocol.py describes it.
//
//	clientgo protobuf|json NAMESPACE
//
// The benchmark builds it together with benchmarks/harness/common.go.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	applycore "k8s.io/client-go/applyconfigurations/core/v1"
	applymeta "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	appslisters "k8s.io/client-go/listers/apps/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/workqueue"
)

const workers = 4

type operator struct {
	client      kubernetes.Interface
	deployments appslisters.DeploymentLister
	configMaps  corelisters.ConfigMapLister
	queue       workqueue.TypedRateLimitingInterface[cache.ObjectName]
	reconciles  atomic.Int64
}

func (o *operator) reconcile(ctx context.Context, key cache.ObjectName) error {
	o.reconciles.Add(1)
	deployment, err := o.deployments.Deployments(key.Namespace).Get(key.Name)
	if err != nil {
		return nil // a lister's only error is "not found"
	}
	data := map[string]string{"image": deployment.Spec.Template.Spec.Containers[0].Image}
	current, err := o.configMaps.ConfigMaps(key.Namespace).Get(key.Name)
	if err != nil || !maps.Equal(current.Data, data) {
		owner := applymeta.OwnerReference().WithAPIVersion("apps/v1").WithKind("Deployment").
			WithName(deployment.Name).WithUID(deployment.UID).
			WithController(true).WithBlockOwnerDeletion(true)
		child := applycore.ConfigMap(key.Name, key.Namespace).WithOwnerReferences(owner).
			WithLabels(map[string]string{"app.kubernetes.io/managed-by": "benchmark"}).WithData(data)
		options := metav1.ApplyOptions{FieldManager: "benchmark", Force: true}
		if _, err := o.client.CoreV1().ConfigMaps(key.Namespace).Apply(ctx, child, options); err != nil {
			return err
		}
	}
	if deployment.Status.ObservedGeneration == deployment.Generation {
		return nil
	}
	edited := deployment.DeepCopy()
	edited.Status.ObservedGeneration = edited.Generation
	_, err = o.client.AppsV1().Deployments(key.Namespace).UpdateStatus(ctx, edited, metav1.UpdateOptions{})
	return err
}

func (o *operator) work(ctx context.Context) {
	for {
		key, _ := o.queue.Get()
		if err := o.reconcile(ctx, key); err == nil {
			o.queue.Forget(key)
		} else {
			if !apierrors.IsConflict(err) { // a conflict is routine: the cache was behind
				log.Print(err)
			}
			o.queue.AddRateLimited(key)
		}
		o.queue.Done(key)
	}
}

func (o *operator) enqueue(obj any) {
	o.queue.Add(must(cache.DeletionHandlingObjectToName(obj)))
}

func (o *operator) enqueueOwner(obj any) {
	if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
		obj = tombstone.Obj
	}
	child := obj.(*corev1.ConfigMap)
	if owner := metav1.GetControllerOf(child); owner != nil && owner.Kind == "Deployment" {
		o.queue.Add(cache.NewObjectName(child.Namespace, owner.Name))
	}
}

func onAnyChange(handle func(any)) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    handle,
		UpdateFunc: func(_, current any) { handle(current) },
		DeleteFunc: handle,
	}
}

func main() {
	if len(os.Args) != 3 || (os.Args[1] != "json" && os.Args[1] != "protobuf") {
		log.Fatal("usage: clientgo protobuf|json NAMESPACE")
	}
	config := must(clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")))
	// Both are set: the generated clients ask for protobuf unless told otherwise.
	config.ContentType = map[string]string{
		"json":     apiruntime.ContentTypeJSON,
		"protobuf": apiruntime.ContentTypeProtobuf,
	}[os.Args[1]]
	config.AcceptContentTypes = config.ContentType
	config.QPS = -1 // no client-side throttle, as in the other subjects
	client := must(kubernetes.NewForConfig(config))

	factory := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithNamespace(os.Args[2]))
	deployments, configMaps := factory.Apps().V1().Deployments(), factory.Core().V1().ConfigMaps()
	// The default limiter without its overall limit of ten retries a second.
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](
		5*time.Millisecond, 1000*time.Second)
	o := &operator{
		client:      client,
		deployments: deployments.Lister(),
		configMaps:  configMaps.Lister(),
		queue:       workqueue.NewTypedRateLimitingQueue(backoff),
	}
	must(deployments.Informer().AddEventHandler(onAnyChange(o.enqueue)))
	must(configMaps.Informer().AddEventHandler(onAnyChange(o.enqueueOwner)))

	ctx := context.Background()
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	for i := 0; i < workers; i++ {
		go o.work(ctx)
	}

	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		fmt.Printf("%s\n", must(json.Marshal(map[string]any{
			"version":    clientGoVersion() + ", " + runtime.Version(),
			"reconciles": o.reconciles.Load(),
		})))
	}
}
