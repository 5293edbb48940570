package flux

import (
	"cmp"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"tideway.dev/tideway/spoke/manifest"
)

// parseHelmRelease reads a HelmRelease. Applied and Attempted are the digest of an OCI artifact, or else the version of the
// chart, which withChart translates to a commit.
func parseHelmRelease(object *unstructured.Unstructured) *nodeStatus {
	n := newNodeStatus(object)
	spec, status := manifest.Get[manifest.Fields](object.Object, "spec"), manifest.Get[manifest.Fields](object.Object, "status")
	if chartRef := manifest.Get[manifest.Fields](spec, "chartRef"); chartRef != nil {
		n.source = sourceReference(chartRef, object.GetNamespace())
		if n.source.kind == helmChartKind {
			n.chart = n.source
		}
	} else {
		n.source = sourceReference(manifest.Get[manifest.Fields](spec, "chart", "spec", "sourceRef"), object.GetNamespace())
		n.chart = objectKey{kind: helmChartKind, namespace: n.source.namespace, name: object.GetNamespace() + "-" + object.GetName()}
	}

	n.timeout = minDefaultTimeout
	if timeout, err := time.ParseDuration(manifest.Get[string](spec, "timeout")); err == nil {
		n.timeout = max(timeout, minTimeout)
	}
	n.waits = !manifest.Get[bool](spec, "install", "disableWait") && !manifest.Get[bool](spec, "upgrade", "disableWait")
	n.readInventory(object)

	n.chartVersion = manifest.Get[string](status, "lastAttemptedRevision")
	digest := manifest.Get[string](status, "lastAttemptedRevisionDigest")
	if releases := manifest.MapsAt(status, "history"); len(releases) > 0 {
		newest := releases[0]
		n.digest = manifest.Get[string](newest, "digest")
		if version := manifest.Get[string](newest, "chartVersion"); version == cmp.Or(n.chartVersion, version) {
			n.chartVersion, digest = version, cmp.Or(digest, manifest.Get[string](newest, "ociDigest"))
		} else {
			// The newest release is not of the chart that Flux has tried, so the upgrade is under way or has been rolled back.
			n.succeeded = false
			n.Applied = commitOf(manifest.Get[string](newest, "ociDigest"))
		}
	}
	n.Attempted = cmp.Or(commitOf(digest), n.chartVersion)
	n.Failure = helmFailure(object)
	n.succeeded = n.succeeded && n.Failure == ""
	n.unapplied = !n.succeeded
	if n.succeeded {
		n.Applied = n.Attempted
		if !n.waits && status["inventory"] == nil {
			n.Unreadable = "it has disableWait, and this version of helm-controller lists no inventory: remove disableWait, or upgrade Flux"
		}
	}
	return n
}

// helmFailure says why a HelmRelease has failed, or returns "". A release that remediation has rolled back has failed.
func helmFailure(object *unstructured.Unstructured) string {
	ready := currentCondition(object, meta.ReadyCondition)
	waitsForChart := ready.Reason == "SourceNotReady" || ready.Reason == meta.ArtifactFailedReason && saysNoArtifact(ready.Message)
	if Failed(ready) && !waitsForChart {
		return failureOf(ready)
	}
	// The other conditions outlast the attempt that has set them, but Flux resets the counts for each new chart and new values.
	count := func(field string) int64 { return manifest.Get[int64](object.Object, "status", field) }
	retrying := count("installFailures")+count("upgradeFailures") > 0 && ready.Status != metav1.ConditionTrue
	remediated, released := currentCondition(object, "Remediated"), currentCondition(object, "Released")
	switch {
	case remediated.Status == metav1.ConditionTrue && (retrying || ready.Status == metav1.ConditionTrue):
		return failureOf(remediated)
	case released.Status == metav1.ConditionFalse && retrying:
		return failureOf(released)
	default:
		return ""
	}
}

// helmChart is what links a HelmRelease to the commit that its chart was built from.
type helmChart struct {
	source objectKey
	// commit is the last commit of the source that Flux has begun to build the chart from.
	commit string
	// version is the version of the chart that has come of that commit. It is empty during the build, and after a failure.
	version string
	failure string
	// lacksArtifact is true if the failure only says that the source has no artifact.
	lacksArtifact bool
}

func parseHelmChart(object *unstructured.Unstructured) *helmChart {
	chart := &helmChart{
		source: sourceReference(manifest.Get[manifest.Fields](object.Object, "spec", "sourceRef"), object.GetNamespace()),
		commit: commitOf(manifest.Get[string](object.Object, "status", "observedSourceArtifactRevision")),
	}
	version := manifest.Get[string](object.Object, "status", "artifact", "revision")
	ready := currentCondition(object, meta.ReadyCondition)
	// Flux writes the conditions before the artifact. In between, only the message shows that the artifact is the old one.
	_, named, namesVersion := strings.Cut(ready.Message, " with version '")
	switch {
	case ready.Status == metav1.ConditionFalse:
		chart.failure = failureOf(ready)
		chart.lacksArtifact = ready.Reason == "NoSourceArtifact" || ready.Reason == "SourceUnavailable"
	case ready.Status == metav1.ConditionTrue && (!namesVersion || strings.HasPrefix(named, version+"'")):
		chart.version = version
	}
	return chart
}

// withChart returns the status of a HelmRelease in terms of its HelmChart's source. chart is nil if there is no such HelmChart.
// Applied and Attempted are empty where the present state does not tell them.
//
// The HelmRelease has attempted a commit once it has attempted the version that the HelmChart has for that commit. With the
// reconcileStrategy Revision each commit gives a new version. With ChartVersion most commits keep the version, and so count as
// applied as soon as the HelmChart has observed them.
func (n nodeStatus) withChart(chart *helmChart) nodeStatus {
	if chart != nil && n.source.kind == helmChartKind {
		n.source = chart.source
	}
	// A HelmRepository has no commits, so the version of the chart stays in their place.
	if n.source.kind != helmRepositoryKind {
		n.Applied, n.Attempted = "", ""
		if chart != nil && chart.source == n.source && chart.version != "" && chart.version == n.chartVersion {
			n.Attempted = chart.commit
		}
		n.succeeded = n.succeeded && n.Attempted != ""
		if n.succeeded {
			n.Applied = n.Attempted
		}
	}
	if chart != nil && chart.failure != "" {
		n.Failure, n.lacksArtifact, n.succeeded = n.chart.String()+": "+chart.failure, chart.lacksArtifact, false
		if n.source.kind != helmRepositoryKind {
			n.Attempted = chart.commit
		}
	}
	n.unapplied = !n.succeeded
	return n
}
