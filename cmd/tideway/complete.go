package main

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
)

// completionTimeout keeps a cluster that is down from hanging the shell.
const completionTimeout = 3 * time.Second

func completeFlag(cmd *cobra.Command, flag string, choices func() []string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		return choices(), cobra.ShellCompDirectiveNoFileComp
	}))
}

// completeFolders offers directories for the first n arguments.
func completeFolders(n int) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) < n {
			return nil, cobra.ShellCompDirectiveFilterDirs
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
}

func (f *kubeconfigFlags) completeClusters(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(f.clusters(), func(name string) bool { return slices.Contains(args, name) }), cobra.ShellCompDirectiveNoFileComp
}

func (f *kubeconfigFlags) clusters() []string {
	return f.listNames(v1alpha1.GroupVersion.WithKind("ClusterProviderList"))
}

func (f *kubeconfigFlags) namespaces() []string {
	return f.listNames(schema.GroupVersionKind{Version: "v1", Kind: "NamespaceList"})
}

// listNames is empty after any failure.
func (f *kubeconfigFlags) listNames(kind schema.GroupVersionKind) (names []string) {
	ctx, cancel := context.WithTimeout(context.Background(), completionTimeout)
	defer cancel()
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind)
	if c, err := f.client(completionTimeout); err == nil && c.List(ctx, list) == nil {
		for _, item := range list.Items {
			names = append(names, item.Name)
		}
	}
	return names
}
