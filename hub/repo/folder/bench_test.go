package folder

import (
	"fmt"
	"strings"
	"testing"

	"tideway.dev/tideway/hub/repo/git"
)

// BenchmarkRender measures one kustomize build. Each edit under a kustomization needs at least one.
func BenchmarkRender(b *testing.B) {
	for _, objects := range []int{100, 1000} {
		var all strings.Builder
		for i := range objects {
			all.WriteString("---\n" + replaced(baseDeployment, "name: web", fmt.Sprint("name: web-", i)))
		}
		repo, _ := git.NewPendingPush().BaseDir().With([]git.FileEdit{
			{Path: "all.yaml", Content: []byte(all.String())},
			{Path: "kustomization.yaml", Content: []byte("namespace: shop\nresources: [all.yaml]")},
		})
		b.Run(fmt.Sprint(objects), func(b *testing.B) {
			for b.Loop() {
				if described, err := NewIndex(".").Update(repo); err != nil || len(described) != objects {
					b.Fatal(len(described), err)
				}
			}
		})
	}
}
