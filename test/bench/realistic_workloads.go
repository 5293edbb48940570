package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/test/fleet"
)

// The realistic cluster has this many applications, each with a Deployment, a Service and a ConfigMap.
const (
	applications              = 200
	applicationsPerNamespace  = 20
	replicaSetsPerApplication = 5
	podsPerApplication        = 10
)

// clusterMark is in every definition and application of the realistic cluster. A spokeProxy replaces it, so that clusters differ.
const clusterMark = "cluster-mark"

// The tests' clusters have no kubelet, so the benchmark writes as these field managers would.
const (
	controllerManager = client.FieldOwner("kube-controller-manager")
	kubelet           = client.FieldOwner("kubelet")
)

const deploymentTemplate = `
metadata:
  name: $NAME
  labels: {app.kubernetes.io/name: $NAME, app.kubernetes.io/instance: $NAME, app.kubernetes.io/version: 1.4.2, team: shop}
spec:
  replicas: 10
  selector: {matchLabels: {app.kubernetes.io/name: $NAME}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: $NAME, app.kubernetes.io/instance: $NAME}
      annotations: {prometheus.io/scrape: "true", checksum/config: $RANDOM}
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
      containers:
      - name: server
        image: example.com/$NAME:$RANDOM
        args: [--listen=:8080, --config=/etc/server/settings]
        ports: [{name: http, containerPort: 8080}, {name: metrics, containerPort: 9090}]
        env:
        - {name: LOG_LEVEL, value: info}
        - {name: CLUSTER, value: $MARK}
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 256Mi}}
        securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
        readinessProbe: {httpGet: {path: /readyz, port: http}}
        livenessProbe: {httpGet: {path: /healthz, port: http}}
        volumeMounts: [{name: settings, mountPath: /etc/server}]
      volumes: [{name: settings, configMap: {name: $NAME}}]`

// createRealisticCluster fills a spoke with the definitions and the applications of an ordinary cluster, but not with its Pods.
func (b *bench) createRealisticCluster(ctx context.Context, spoke *fleet.Cluster) error {
	log.Print("Creating the realistic cluster")
	size, err := createDefinitions(ctx, spoke)
	if err != nil {
		return err
	}
	b.table.addRow("The realistic cluster", "%d definitions of %.1f MiB in all, %d Deployments, %d ReplicaSets, %d Pods",
		definitionCount, float64(size)/mebibyte, applications, applications*replicaSetsPerApplication, applications*podsPerApplication)
	err = populate(ctx, spoke, 0, applications, applicationsPerNamespace, func(namespace string, i int) client.Object {
		settings := configMap(namespace, i).(*corev1.ConfigMap)
		settings.Data["cluster"] = clusterMark
		return settings
	})
	if err != nil {
		return err
	}
	return inParallel(ctx, 0, applications, func(ctx context.Context, i int) error { return createApplication(ctx, spoke.Client, i) })
}

func createApplication(ctx context.Context, c client.Client, i int) error {
	name, namespace := fmt.Sprint("item-", i), namespaceName(i/applicationsPerNamespace)
	deployment := &appsv1.Deployment{}
	text := strings.NewReplacer("$NAME", name, "$RANDOM", rand.String(24), "$MARK", clusterMark).Replace(deploymentTemplate)
	if err := yaml.Unmarshal([]byte(text), deployment); err != nil {
		return err
	}
	deployment.Namespace = namespace
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: deployment.Labels, Annotations: map[string]string{"cluster": clusterMark}},
		Spec:       corev1.ServiceSpec{ClusterIP: "None", Selector: deployment.Spec.Selector.MatchLabels, Ports: []corev1.ServicePort{{Name: "http", Port: 80}}},
	}
	if err := errors.Join(c.Create(ctx, deployment, client.FieldOwner("helm")), c.Create(ctx, service, client.FieldOwner("helm"))); err != nil {
		return err
	}
	for range replicaSetsPerApplication {
		replicaSet := replicaSetOf(deployment)
		event := &corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{Namespace: namespace, GenerateName: name + "."},
			InvolvedObject: corev1.ObjectReference{Kind: "Deployment", Namespace: namespace, Name: name},
			Reason:         "ScalingReplicaSet", Message: "Scaled up replica set " + replicaSet.Name,
		}
		if err := errors.Join(c.Create(ctx, replicaSet, controllerManager), c.Create(ctx, event, controllerManager)); err != nil {
			return err
		}
	}
	return nil
}

func replicaSetOf(deployment *appsv1.Deployment) *appsv1.ReplicaSet {
	hash := rand.String(10)
	template := *deployment.Spec.Template.DeepCopy()
	template.Labels["pod-template-hash"] = hash
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: deployment.Namespace, Name: deployment.Name + "-" + hash, Labels: template.Labels,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(deployment, appsv1.SchemeGroupVersion.WithKind("Deployment"))},
		},
		Spec: appsv1.ReplicaSetSpec{Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
	}
}

// createPods creates the running Pods of the realistic cluster.
func createPods(ctx context.Context, c client.Client) ([]*corev1.Pod, error) {
	var replicaSets appsv1.ReplicaSetList
	if err := c.List(ctx, &replicaSets); err != nil {
		return nil, err
	}
	pods := make([]*corev1.Pod, applications*podsPerApplication)
	return pods, inParallel(ctx, 0, len(pods), func(ctx context.Context, i int) error {
		owner := &replicaSets.Items[i/podsPerApplication*replicaSetsPerApplication]
		template := owner.Spec.Template.DeepCopy()
		pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		pod.Namespace, pod.GenerateName, pod.Spec.NodeName = owner.Namespace, owner.Name+"-", fmt.Sprint("node-", i%50)
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
		pods[i] = pod
		if err := c.Create(ctx, pod, controllerManager); err != nil {
			return err
		}
		return writePodStatus(ctx, c, pod)
	})
}

// writePodStatus writes the status of a Pod whose container has just started again.
func writePodStatus(ctx context.Context, c client.Client, pod *corev1.Pod) error {
	now, container := metav1.NewTime(time.Now()), pod.Spec.Containers[0]
	pod.Status.Conditions = nil
	for _, condition := range []corev1.PodConditionType{"PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: condition, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	pod.Status.Phase, pod.Status.StartTime = corev1.PodRunning, &now
	pod.Status.HostIP, pod.Status.HostIPs = "10.0.0.1", []corev1.HostIP{{IP: "10.0.0.1"}}
	pod.Status.PodIP, pod.Status.PodIPs = "10.1.0.1", []corev1.PodIP{{IP: "10.1.0.1"}}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
		Name: container.Name, Image: container.Image, ImageID: container.Image + "@sha256:" + rand.String(64), ContainerID: "containerd://" + rand.String(64),
		Ready: true, Started: new(true), State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
		Resources: &container.Resources, AllocatedResources: container.Resources.Requests,
	}}
	return c.Status().Update(ctx, pod, kubelet)
}
