package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
)

// pullRequestLink finds the address of a pull request in the message of a CommitRequest. It ends with the request's number.
var pullRequestLink = regexp.MustCompile(`https?://[[:graph:]]+/\d+\b`)

func commitCommand() *cobra.Command {
	var (
		cluster        kubeconfigFlags
		request        = &v1alpha1.CommitRequest{ObjectMeta: metav1.ObjectMeta{GenerateName: "commit-"}}
		delay, timeout time.Duration
	)
	cmd := &cobra.Command{
		Use:     "commit TARGET -m MESSAGE",
		Short:   "Commit your pending changes on a GitTarget with a message, and print the commit and its pull request",
		Example: `  tideway commit east -n shop -m "Raise the price of coffee"`,
		Args:    cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	cluster.addTo(cmd, "the hub cluster")
	flags.StringVarP(&request.Namespace, "namespace", "n", "", "namespace of the GitTarget (default: the context's namespace)")
	flags.StringVarP(&request.Spec.Message, "message", "m", "", "the commit's message, of up to 1,024 characters; its first line is the title of a pull request")
	flags.DurationVar(&delay, "delay", 0, "wait this long for further changes to include in the commit, up to 5m")
	flags.DurationVar(&timeout, "timeout", 2*time.Minute, "how long to wait for the commit, in addition to --delay")
	cobra.CheckErr(cmd.MarkFlagRequired("message"))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if delay < 0 || delay > 5*time.Minute {
			return errors.New("--delay must be from 0 to 5m")
		}
		hub, err := cluster.client(requestTimeout)
		if err != nil {
			return err
		}
		request.Namespace = cmp.Or(request.Namespace, cluster.namespace())
		request.Spec.TargetRef.Name = v1alpha1.ObjectName(args[0])
		request.Spec.CloseDelaySeconds = int32(delay.Seconds())
		ctx, cancel := context.WithTimeout(cmd.Context(), delay+timeout)
		defer cancel()
		if err := requestCommit(ctx, hub, request); err != nil {
			return err
		}
		// Scripts read the commit from the first line.
		result := request.Status.SHA
		if link := pullRequestLink.FindString(conditions.GetMessage(request, meta.ReadyCondition)); link != "" {
			result += "\n" + link
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), result)
		return err
	}
	return cmd
}

// requestCommit creates a CommitRequest, and waits until it has finished. It returns an error unless the result is a commit,
// whose hash is then in request.Status.SHA.
func requestCommit(ctx context.Context, hub client.Client, request *v1alpha1.CommitRequest) error {
	if err := hub.Create(ctx, request); err != nil {
		return fmt.Errorf("create a CommitRequest in namespace %s: %w", request.Namespace, err)
	}
	name := client.ObjectKeyFromObject(request)
	state := "the hub has not taken it up"
	err := wait.PollUntilContextCancel(ctx, 200*time.Millisecond, false, func(ctx context.Context) (bool, error) {
		err := hub.Get(ctx, name, request)
		if conditions.Has(request, meta.ReadyCondition) {
			state = conditions.GetMessage(request, meta.ReadyCondition)
		}
		return request.Finished(), err
	})
	switch {
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf("CommitRequest %s has not finished, and stays in force: %s", name, state)
	case err != nil:
		return fmt.Errorf("read CommitRequest %s: %w", name, err)
	case request.Status.SHA == "":
		return fmt.Errorf("%s: %s", conditions.GetReason(request, meta.ReadyCondition), state)
	}
	return nil
}
