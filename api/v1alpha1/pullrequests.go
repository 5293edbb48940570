package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// GitHostType names the API of a Git host.
// +kubebuilder:validation:Enum=GitHub;GitLab;Gitea
type GitHostType string

// The Git hosts on which the hub can open pull requests.
const (
	GitHub GitHostType = "GitHub"
	GitLab GitHostType = "GitLab"
	Gitea  GitHostType = "Gitea"
)

// GitHost says how the hub reaches the API through which it opens pull requests.
type GitHost struct {
	// Type is the host's API. Omitted: it is derived from the URL, where that is possible.
	// +optional
	Type GitHostType `json:"type,omitempty"`

	// APIURL is the address of the API, such as https://git.example.com/api/v1. Omitted: it is derived from the URL and the type.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/?#@[:space:]]+(/[^?#[:space:]]*)?$')",message="apiURL must look like https://host/path, and hold no user or password"
	// +optional
	APIURL string `json:"apiURL,omitempty"`

	// SecretRef names a Secret with a token or a GitHub App for the API. Omitted: the GitProvider's own credentials are used,
	// which an SSH key cannot be.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`
}

// PullRequests says how a target proposes its changes.
type PullRequests struct {
	// Labels are put on each new pull request.
	// +kubebuilder:validation:MaxItems=20
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=255
	// +listType=atomic
	// +optional
	Labels []string `json:"labels,omitempty"`

	// Reviewers are asked to review each new pull request. Each is a user's name on the host, or organization/team.
	// +kubebuilder:validation:MaxItems=15
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=255
	// +listType=atomic
	// +optional
	Reviewers []string `json:"reviewers,omitempty"`

	// Draft opens each pull request as a draft.
	// +optional
	Draft bool `json:"draft,omitempty"`

	// Hold keeps Flux from reverting a changed object until its pull request is merged or closed, and at most for this long
	// after the change. The hub needs the right to patch the object.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^(0|([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4})$`
	// +kubebuilder:validation:XValidation:rule="duration(self) <= duration('720h')",message="hold must be at most 720h"
	// +kubebuilder:validation:MaxLength=64
	// +optional
	Hold *metav1.Duration `json:"hold,omitempty"`
}

// PullRequestState says how far a pull request has come.
type PullRequestState string

// The states in which a target lists a pull request.
const (
	// PullRequestOpen waits for a review.
	PullRequestOpen PullRequestState = "Open"
	// PullRequestClosed was closed without a merge. It is listed for as long as the cluster still has one of its changes.
	PullRequestClosed PullRequestState = "Closed"
)

// PullRequestStatus describes one pull request of a target.
type PullRequestStatus struct {
	// Number is the pull request's number on the host.
	Number int64 `json:"number"`

	// URL is the address of the pull request's page.
	URL string `json:"url"`

	// State is Open or Closed.
	State PullRequestState `json:"state"`

	// Author is the user whose changes the pull request has. It is empty if that user is not known.
	// +optional
	Author string `json:"author,omitempty"`

	// Objects names the first 20 objects that the pull request changes.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	Objects []string `json:"objects,omitempty"`

	// Reverted is true if the cluster has lost one of the changes again, so that the pull request may be its only copy.
	// +optional
	Reverted bool `json:"reverted,omitempty"`

	// Conflicting is true if the branch has got another change of the same lines, which a person has to resolve.
	// +optional
	Conflicting bool `json:"conflicting,omitempty"`
}

// OpenPullRequests returns the open ones among the listed pull requests.
func (s *GitTargetStatus) OpenPullRequests() (open []PullRequestStatus) {
	for _, request := range s.PullRequests {
		if request.State == PullRequestOpen {
			open = append(open, request)
		}
	}
	return open
}
