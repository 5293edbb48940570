package main

import (
	"context"
	"fmt"
	"log"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/test/fleet"
)

const perNamespace = 100

func namespaceName(i int) string { return fmt.Sprintf("bench-%04d", i) }

// inParallel calls do for each number in the range [from, to), up to 16 calls at a time. It stops at the first error.
func inParallel(ctx context.Context, from, to int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i := from; i < to && ctx.Err() == nil; i++ {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

// populate creates the objects numbered [from, to) and their namespaces, with size objects in each namespace.
func populate(ctx context.Context, spoke *fleet.Cluster, from, to, size int, object func(namespace string, i int) client.Object) error {
	log.Printf("Creating %d objects", to-from)
	return inParallel(ctx, from/size, to/size, func(ctx context.Context, n int) error {
		err := spoke.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespaceName(n), Labels: map[string]string{"bench": "true"}}})
		for i := n * size; i < (n+1)*size && err == nil; i++ {
			err = spoke.Client.Create(ctx, object(namespaceName(n), i))
		}
		return err
	})
}

// configMap returns the ConfigMap with number i. It holds 1 KiB of text, which is different on every call.
func configMap(namespace string, i int) client.Object {
	var text strings.Builder
	for line := range 32 {
		fmt.Fprintf(&text, "setting-%02d = %s\n", line, rand.String(18))
	}
	return fleet.ConfigMap(namespace, fmt.Sprint("item-", i), text.String())
}

// edit gives the ConfigMap with number i new text; size is the number of objects in each namespace. It returns the ConfigMap's
// path within the mirror's folder, and the last word of the new text, by which the caller can recognize the edit in Git.
func edit(ctx context.Context, spoke *fleet.Cluster, i, size int) (file, text string, _ error) {
	object := configMap(namespaceName(i/size), i).(*corev1.ConfigMap)
	words := strings.Fields(object.Data["value"])
	return object.Namespace + "/configmaps/" + object.Name + ".yaml", words[len(words)-1], spoke.Client.Update(ctx, object)
}

const routeDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: routes.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: routes, kind: Route}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

var mixedTypes = []string{"deployments", "services", "routes", "secrets", "configmaps"}

// application holds the manifests of one application, in the order of mixedTypes. The ConfigMap comes from configMap instead.
var application = []string{
	`
apiVersion: apps/v1
kind: Deployment
spec:
  replicas: 3
  selector: {matchLabels: {app: $NAME}}
  template:
    metadata: {labels: {app: $NAME}}
    spec:
      containers:
      - name: server
        image: example.com/$NAME:$RANDOM
        args: [--listen=:8080, --config=/etc/server/settings]
        ports: [{name: http, containerPort: 8080}]
        envFrom: [{secretRef: {name: $NAME}}]
        resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 256Mi}}
        readinessProbe: {httpGet: {path: /readyz, port: http}}
        volumeMounts: [{name: settings, mountPath: /etc/server}]
      volumes: [{name: settings, configMap: {name: $NAME}}]`, `
apiVersion: v1
kind: Service
spec: {clusterIP: None, selector: {app: $NAME}, ports: [{name: http, port: 80, targetPort: http}]}`, `
apiVersion: example.com/v1
kind: Route
spec: {hosts: [$NAME.example.com], rules: [{path: /, backend: {name: $NAME, port: 80}, timeout: 30s}, {path: /old, redirect: /$RANDOM}]}`, `
apiVersion: v1
kind: Secret
stringData: {username: $NAME, password: p$RANDOM, token: t$RANDOM$RANDOM}`,
}

// mixed returns the object with number i. Consecutive numbers cycle through mixedTypes.
func mixed(namespace string, i int) client.Object {
	if i%len(mixedTypes) == len(application) {
		return configMap(namespace, i)
	}
	object, name := &unstructured.Unstructured{}, fmt.Sprint("item-", i)
	// The error can be ignored: after a mistake in a manifest, the API server refuses the object.
	_ = yaml.Unmarshal([]byte(strings.NewReplacer("$NAME", name, "$RANDOM", rand.String(24)).Replace(application[i%len(mixedTypes)])), object)
	object.SetNamespace(namespace)
	object.SetName(name)
	object.SetLabels(map[string]string{"app": name, "team": "shop"})
	return object
}
