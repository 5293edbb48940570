package folder

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/spoke"
)

var deployments = flag.Int("deployments", 2000, "size of the kustomizations in BenchmarkKustomization")

// numberedDeployment returns a Deployment that has an image of its own, and refers to a ConfigMap that all share.
func numberedDeployment(i int) string {
	return replaced(deployment, "name: web", fmt.Sprint("name: web-", i), "shop/web:", fmt.Sprintf("example.com/web-%d:", i),
		"        env:\n", "        envFrom: [{configMapRef: {name: shared}}]\n        env:\n")
}

// largeKustomization is a folder "app" whose kustomization renders many numberedDeployments.
type largeKustomization struct {
	// dir holds the Deployments. With "base", they are read-only.
	dir                string
	oneFile, ownLayers bool
	// root is added to the root, followed by entry for each Deployment, in which # is its number.
	root, entry string
	// rendered holds the pairs of replacements that turn a document into its object.
	rendered []string
}

var largeKustomizations = map[string]largeKustomization{
	"files":       {dir: "app", root: "namespace: shop\n"},
	"one-file":    {dir: "app", oneFile: true},
	"directories": {dir: "app", ownLayers: true},
	"overlay":     {dir: "base", root: "namespace: shop\n"},
	"prefix": {
		dir: "app", root: "namePrefix: eu-\nconfigMapGenerator: [{name: shared, namespace: shop, options: {disableNameSuffixHash: true}}]\n",
		rendered: []string{"name: web-", "name: eu-web-", "name: shared", "name: eu-shared"},
	},
	"replicas": {dir: "base", root: "replicas:\n", entry: "- {name: web-#, count: 2}\n"},
	"images":   {dir: "app", root: "images:\n", entry: "- {name: example.com/web-#, newTag: '1.0'}\n"},
	"patches": {
		dir: "base", root: "patches:\n",
		entry: "- patch: |\n    apiVersion: apps/v1\n    kind: Deployment\n    metadata: {name: web-#, namespace: shop}\n    spec:\n      replicas: 2\n",
	},
}

func (k largeKustomization) files(count int) fileContents {
	files := fileContents{}
	var all, listed, entries strings.Builder
	for i := range count {
		name := fmt.Sprint("web-", i)
		entries.WriteString(strings.ReplaceAll(k.entry, "#", fmt.Sprint(i)))
		switch {
		case k.oneFile:
			all.WriteString("---\n" + numberedDeployment(i))
		case k.ownLayers:
			listed.WriteString("- " + name + "\n")
			files[k.dir+"/"+name+"/kustomization.yaml"] = "resources: [web.yaml]\n"
			files[k.dir+"/"+name+"/web.yaml"] = numberedDeployment(i)
		default:
			listed.WriteString("- " + name + ".yaml\n")
			files[k.dir+"/"+name+".yaml"] = numberedDeployment(i)
		}
	}
	if k.oneFile {
		listed.WriteString("- all.yaml\n")
		files[k.dir+"/all.yaml"] = all.String()
	}
	files["app/kustomization.yaml"] = "resources: [../base]\n"
	files[k.dir+"/kustomization.yaml"] = "resources:\n" + listed.String()
	files["app/kustomization.yaml"] += k.root + entries.String()
	return files
}

// object returns a Deployment as the cluster has it, after some replacements.
func (k largeKustomization) object(i int, pairs ...string) string {
	return replaced(numberedDeployment(i), slices.Concat(k.rendered, pairs)...)
}

// reportCPU returns a function that reports the process's CPU time since the call, which a busy machine hardly changes.
func reportCPU(b *testing.B) func() {
	b.Helper()
	used := func() time.Duration {
		var usage syscall.Rusage
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := used()
	return func() { b.ReportMetric((used()-before).Seconds()/float64(b.N), "cpu-s/op") }
}

// BenchmarkKustomization measures the work in a large kustomization, in the shapes that people give it.
func BenchmarkKustomization(b *testing.B) {
	count := *deployments
	for _, shape := range slices.Sorted(maps.Keys(largeKustomizations)) {
		k := largeKustomizations[shape]
		b.Run(shape, func(b *testing.B) {
			f := newTestFolder(b, "app", k.files(count))
			// Each call of change gets a new number, so that nothing has been rendered before.
			round := 2
			measure := func(name string, operation spoke.WatchOperation, change func() []string) {
				b.Run(name, func(b *testing.B) {
					defer reportCPU(b)()
					for b.Loop() {
						round++
						f.Index.DropCache()
						plan := f.plan(operation, change()...)
						require.Empty(b, plan.Refused)
						require.NotEmpty(b, plan.Files)
						f.commitEdits("app", plan.Files)
					}
				})
			}
			scaled := func(i int) string { return k.object(i, "replicas: 2", fmt.Sprint("replicas: ", round)) }
			b.Run("read", func(b *testing.B) {
				defer reportCPU(b)()
				for b.Loop() {
					described, err := NewIndex("app").Update(f.Repo)
					require.NoError(b, err)
					require.GreaterOrEqual(b, len(described), count)
				}
			})
			measure("edit", spoke.Update, func() []string { return []string{scaled(round % count)} })
			measure("edit-all", spoke.Update, func() (texts []string) {
				for i := range count {
					texts = append(texts, scaled(i))
				}
				return texts
			})
			measure("create", spoke.Create, func() []string { return []string{k.object(count + round)} })
			measure("delete", spoke.Delete, func() []string { return []string{k.object(round)} })
		})
	}
}
