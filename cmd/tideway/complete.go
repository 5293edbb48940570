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

// completeFlag makes the shell offer the result of choices, and no file names, as the values of a flag.
func completeFlag(cmd *cobra.Command, flag string, choices func() []string) {
	complete := func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		return choices(), cobra.ShellCompDirectiveNoFileComp
	}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, complete))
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

// completeClusters offers the names of the hub's ClusterProviders, except for the names that are already on the command line.
func (f *kubeconfigFlags) completeClusters(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(f.clusters(), func(name string) bool { return slices.Contains(args, name) }), cobra.ShellCompDirectiveNoFileComp
}

func (f *kubeconfigFlags) clusters() []string {
	return f.listNames(v1alpha1.GroupVersion.WithKind("ClusterProviderList"))
}

func (f *kubeconfigFlags) namespaces() []string {
	return f.listNames(schema.GroupVersionKind{Version: "v1", Kind: "NamespaceList"})
}

// listNames returns the names of all objects of a kind. It returns nothing on an error, which a completion has no way to show.
func (f *kubeconfigFlags) listNames(kind schema.GroupVersionKind) (names []string) {
	ctx, cancel := context.WithTimeout(context.Background(), completionTimeout)
	defer cancel()
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind)
	c, err := f.client(completionTimeout)
	if err != nil {
		return nil
	}
	if err := c.List(ctx, list); err != nil {
		return nil
	}
	for _, item := range list.Items {
		names = append(names, item.Name)
	}
	return names
}
