package main

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/wavefront"
	"tideway.dev/tideway/spoke/flux"
	"tideway.dev/tideway/test/fleet"
)

const (
	graphClusters, graphNodes, graphRepositories = 1000, 50, 10
	benchRef                                     = "refs/heads/main"
)

// graphFleet returns a fleet that gives wavefront.Decide the most work: every node has its own source, and depends on the two
// nodes before it.
func graphFleet() wavefront.DecisionInput {
	in := wavefront.DecisionInput{Now: time.Now(), Wavefront: &v1alpha1.Wavefront{ObjectMeta: metav1.ObjectMeta{Name: "bench"}, Spec: v1alpha1.WavefrontSpec{
		Mode: v1alpha1.WavefrontModeEnforce, Waves: []v1alpha1.Wave{{Name: "all", MaxConcurrent: new(intstr.FromString("100%"))}},
	}}}
	for i := range graphClusters {
		c := wavefront.ObservedCluster{Name: fmt.Sprintf("cluster-%04d", i)}
		var names []string
		for j := range graphNodes {
			name := fmt.Sprintf("flux-system/node-%02d", j)
			c.Snapshot.Nodes = append(c.Snapshot.Nodes, &flux.Node{Name: name, Source: name, DependsOn: slices.Clone(names[max(j-2, 0):]), Applied: "a", GenerationObserved: true, Ready: true})
			c.Snapshot.Sources = append(c.Snapshot.Sources, &flux.Source{
				Name: name, URL: fmt.Sprint("https://git.example.com/", j%graphRepositories), Ref: benchRef, OptedIn: true, Fetched: "a", Pin: "a", PinnedByWavefront: true, HasWavefrontFields: true, Wavefront: "bench",
			})
			names = append(names, name)
		}
		in.Clusters = append(in.Clusters, c)
	}
	return in
}

// wavefront is the part "wavefront". It times wavefront.Decide in this process, without servers, because no test server could run
// Flux with 50,000 Ready Kustomizations.
func (b *bench) wavefront(context.Context, *fleet.Cluster) (err error) {
	in := graphFleet()
	pass := func(tip string) (d wavefront.PinDecision, took time.Duration) {
		in.Listings, in.Now = map[string]wavefront.PolledRefs{}, in.Now.Add(time.Second)
		for i := range graphRepositories {
			in.Listings[fmt.Sprint("git.example.com/", i)] = wavefront.PolledRefs{Began: in.Now, Refs: map[string]string{benchRef: tip}}
		}
		var costs []cost
		for range 9 {
			started := time.Now()
			d, err = wavefront.Decide(in)
			costs = append(costs, cost{wall: time.Since(started)})
		}
		in.Status = d.Status
		return d, median(costs).wall
	}
	first, _ := pass("a")
	quiet, took := pass("a")
	same := reflect.DeepEqual(first.Status, quiet.Status)
	b.table.addRow("A pass over 1,000 quiet clusters of 50 nodes", "%.2f s; clusters written to: %d; the status is the same: %t", took.Seconds(), len(quiet.Writes), same)
	b.table.setTarget("1 s, no writes", took < time.Second && same && len(quiet.Writes) == 0 && quiet.Status.Phase == v1alpha1.PhaseQuiescent)
	busy, took := pass("b")
	b.table.addRow("The same with every source pending", "%.2f s; pending: %d; clusters written to: %d", took.Seconds(), busy.Status.Counts.Pending, len(busy.Writes))
	b.table.setTarget("1 s", took < time.Second && len(busy.Writes) == graphClusters)
	return err
}
