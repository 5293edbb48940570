package v1alpha1

// The condition types, in addition to Ready, Reconciling and Stalled, which kstatus defines.
const (
	// ValidatedCondition says that a ClusterProvider or a GitTarget may be acted on.
	ValidatedCondition = "Validated"

	// ApprovedCondition says that the cluster may be dialled.
	ApprovedCondition = "Approved"
	// ReachableCondition is the result of the latest probe.
	ReachableCondition = "Reachable"
	// RegisteredCondition says that the cluster has answered at least once.
	RegisteredCondition = "Registered"
	// PolicyValidCondition says that every selector in a ClusterProvider's policy parses.
	PolicyValidCondition = "PolicyValid"
	// DegradedCondition is present, and true, for a minute after the hub's own work on a cluster has panicked.
	DegradedCondition = "Degraded"
	// CredentialExpiringCondition is present, and true, while a cluster's credential is near its end or past it.
	CredentialExpiringCondition = "CredentialExpiring"
	// DuplicateClusterCondition is present, and true, while another ClusterProvider reaches the same cluster.
	DuplicateClusterCondition = "DuplicateCluster"
	// DeclinedCondition is present, and true, while the hub lacks the memory to connect to a cluster or to start one of its targets.
	DeclinedCondition = "Declined"
	// AttributingCondition is present while attribution is enabled, and says that audit events arrive.
	AttributingCondition = "Attributing"

	// AuthorAttributedCondition says that the creator of a CommitRequest is known.
	AuthorAttributedCondition = "AuthorAttributed"

	// WritableCondition says that the Git host lets a GitProvider's credentials push. An outage does not change it.
	WritableCondition = "Writable"

	// ClusterProviderReadyCondition copies the Ready condition of a GitTarget's ClusterProvider.
	ClusterProviderReadyCondition = "ClusterProviderReady"
	// GitProviderReadyCondition copies the Ready condition of a GitTarget's GitProvider.
	GitProviderReadyCondition = "GitProviderReady"
	// SourceClusterReachableCondition copies the Reachable condition of a GitTarget's ClusterProvider.
	SourceClusterReachableCondition = "SourceClusterReachable"
	// GitPathAcceptedCondition says that the hub can read the whole of the target's folder, and write every file that it has
	// to.
	GitPathAcceptedCondition = "GitPathAccepted"
	// RenderMatchesLiveCondition says that no change is refused because kustomize would render something else.
	RenderMatchesLiveCondition = "RenderMatchesLive"
	// EncryptionConfiguredCondition says that the target has the keys that its spec asks for.
	EncryptionConfiguredCondition = "EncryptionConfigured"
	// StreamsRunningCondition says that every selected type is watched.
	StreamsRunningCondition = "StreamsRunning"
	// PushedCondition says that the latest exchange with the Git host succeeded.
	PushedCondition = "Pushed"
	// PruneHeldCondition is present, and true, while inferred deletes wait for approval.
	PruneHeldCondition = "PruneHeld"
	// PullRequestDegradedCondition is present, and true, while the latest pull request lacks a label or a reviewer of the spec.
	PullRequestDegradedCondition = "PullRequestDegraded"
	// HoldFailingCondition is present, and true, while the hub cannot place a hold on an object, or cannot remove one.
	HoldFailingCondition = "HoldFailing"
	// CompleteCondition says that everything selected is in Git.
	CompleteCondition = "Complete"

	// GitTargetReadyCondition copies the Ready condition of a rule's GitTarget.
	GitTargetReadyCondition = "GitTargetReady"
	// ResourcesResolvedCondition says that the cluster serves every type that a rule names.
	ResourcesResolvedCondition = "ResourcesResolved"
	// SourceNamespaceAuthorizedCondition says that policy admits every namespace that a WatchRule names.
	SourceNamespaceAuthorizedCondition = "SourceNamespaceAuthorized"
)

// DriftedCondition says whether a release's objects on the cluster differ from what was applied. It does not affect Ready.
const DriftedCondition = "Drifted"

// Reasons of a ClusterProvider's conditions.
const (
	ValidatedReason                         = "Validated"
	InClusterReason                         = "InCluster"
	KubeConfigSecretNotFoundReason          = "KubeConfigSecretNotFound"
	KubeConfigKeyNotFoundReason             = "KubeConfigKeyNotFound"
	KubeConfigInvalidReason                 = "KubeConfigInvalid"
	KubeConfigExecNotAllowedReason          = "KubeConfigExecNotAllowed"
	KubeConfigInsecureTLSNotAllowedReason   = "KubeConfigInsecureTLSNotAllowed"
	KubeConfigFileReferenceNotAllowedReason = "KubeConfigFileReferenceNotAllowed"
	KubeConfigProxyNotAllowedReason         = "KubeConfigProxyNotAllowed"
	ApprovedReason                          = "Approved"
	ApprovalPendingReason                   = "ApprovalPending"
	ApprovalRevokedReason                   = "ApprovalRevoked"
	NotConnectedReason                      = "NotConnected"
	ClusterUnreachableReason                = "ClusterUnreachable"
	CredentialsRejectedReason               = "CredentialsRejected"
	RegistrationFailedReason                = "RegistrationFailed"
	CheckFailedReason                       = "CheckFailed"
	ClusterIdentityChangedReason            = "ClusterIdentityChanged"
	AgentNotConnectedReason                 = "AgentNotConnected"
	RenewalFailedReason                     = "RenewalFailed"
	PanickedReason                          = "Panicked"
	CredentialExpiringReason                = "CredentialExpiring"
	DuplicateClusterReason                  = "DuplicateCluster"
	AwaitingAuditEventsReason               = "AwaitingAuditEvents"
	AwaitingReviewsReason                   = "AwaitingReviews"
	WebhookSilentReason                     = "WebhookSilent"
	TypesNotReviewedReason                  = "TypesNotReviewed"
	AuditRouteSilentReason                  = "AuditRouteSilent"
	IngressDisabledReason                   = "IngressDisabled"
	InsufficientMemoryReason                = "InsufficientMemory"
	InvalidSelectorReason                   = "InvalidSelector"
)

// Reasons of a GitProvider's conditions.
const (
	SecretNotFoundReason      = "SecretNotFound"
	SecretMalformedReason     = "SecretMalformed"
	ConnectionFailedReason    = "ConnectionFailed"
	CommitConfigInvalidReason = "CommitConfigInvalid"
	InvalidURLReason          = "InvalidURL"
)

// Reasons of a GitTarget's conditions.
const (
	ProviderNotFoundReason         = "ProviderNotFound"
	ClusterProviderNotFoundReason  = "ClusterProviderNotFound"
	NamespaceNotAuthorizedReason   = "NamespaceNotAuthorized"
	BranchNotAllowedReason         = "BranchNotAllowed"
	TargetConflictReason           = "TargetConflict"
	UnsupportedContentReason       = "UnsupportedContent"
	InvalidPlacementReason         = "InvalidPlacement"
	IgnoreShadowsManagedPathReason = "IgnoreShadowsManagedPath"
	WriteBoundaryRefusedReason     = "WriteBoundaryRefused"
	RenderDoesNotMatchLiveReason   = "RenderDoesNotMatchLive"
	ObjectsDivergedReason          = "ObjectsDiverged"
	NotRequiredReason              = "NotRequired"
	MissingSecretReason            = "MissingSecret"
	InvalidConfigReason            = "InvalidConfig"
	BranchProtectedReason          = "BranchProtected"
	PullRequestsOpenReason         = "PullRequestsOpen"
	PullRequestClosedReason        = "PullRequestClosed"
	RejectedByHostReason           = "RejectedByHost"
	HoldNotAllowedReason           = "HoldNotAllowed"
	HoldForbiddenReason            = "HoldForbidden"
	HoldFailedReason               = "HoldFailed"
	PullRequestFailedReason        = "PullRequestFailed"
	InvalidHostReason              = "InvalidHost"
	PushFailedReason               = "PushFailed"
	StreamsReplayingReason         = "StreamsReplaying"
	StreamsBlockedReason           = "StreamsBlocked"
	NotMirroringReason             = "NotMirroring"
	NothingSelectedReason          = "NothingSelected"
	RulesRefusedReason             = "RulesRefused"
	ObjectsSkippedReason           = "ObjectsSkipped"
	ObjectsRefusedReason           = "ObjectsRefused"
	CredentialRefusedReason        = "CredentialRefused"
	CredentialsWithheldReason      = "CredentialsWithheld"
	FolderOfAnotherClusterReason   = "FolderOfAnotherCluster"
	PruneHeldReason                = "PruneHeld"
)

// Reasons of a rule's conditions.
const (
	GitTargetNotFoundReason                = "GitTargetNotFound"
	ResolvedReason                         = "Resolved"
	UnresolvedResourcesReason              = "UnresolvedResources"
	LegacySourceNamespaceReason            = "LegacySourceNamespace"
	SourceNamespaceAllowedReason           = "SourceNamespaceAllowed"
	NoAdmittedSourceNamespacesReason       = "NoAdmittedSourceNamespaces"
	SourceNamespaceNotAllowedReason        = "SourceNamespaceNotAllowed"
	SourceNamespacePolicyUnavailableReason = "SourceNamespacePolicyUnavailable"
	CheckingSourceNamespacePolicyReason    = "CheckingSourceNamespacePolicy"
	GitTargetNamespaceNotAuthorizedReason  = "GitTargetNamespaceNotAuthorized"
)

// Reasons of a FleetTarget's conditions.
const (
	ClusterScopeNotGrantedReason = "ClusterScopeNotGranted"
	NameTakenReason              = "NameTaken"
	TargetInvalidReason          = "TargetInvalid"
)

// Reasons of a CommitRequest's conditions.
const (
	CommittedReason               = "Committed"
	NoWindowInGraceReason         = "NoWindowInGrace"
	WindowMismatchReason          = "WindowMismatch"
	AlreadyPresentReason          = "AlreadyPresent"
	FinalizeFailedReason          = "FinalizeFailed"
	AttributedFromAdmissionReason = "AttributedFromAdmission"
	CommitterFallbackReason       = "CommitterFallback"
	AuthorCaptureDisabledReason   = "AuthorCaptureDisabled"
)

// Reasons of a release's conditions.
const (
	ProviderIdentityNotAllowedReason = "ProviderIdentityNotAllowed"
	ClusterNotReadyReason            = "ClusterNotReady"
	DependencyNotReadyReason         = "DependencyNotReady"
	DependencyCycleReason            = "DependencyCycle"
	SourceNotReadyReason             = "SourceNotReady"
	FluxNotInstalledReason           = "FluxNotInstalled"
	FetchFailedReason                = "FetchFailed"
	VersionNotFoundReason            = "VersionNotFound"
	DigestMismatchReason             = "DigestMismatch"
	ValuesNotFoundReason             = "ValuesNotFound"
	InvalidValuesReason              = "InvalidValues"
	InvalidModuleReason              = "InvalidModule"
	RenderFailedReason               = "RenderFailed"
	LimitExceededReason              = "LimitExceeded"
	ContentsChangedReason            = "ContentsChanged"
	InvalidDeclarationReason         = "InvalidDeclaration"
	ServiceAccountNotFoundReason     = "ServiceAccountNotFound"
	InventoryFailedReason            = "InventoryFailed"
	OwnershipConflictReason          = "OwnershipConflict"
	ApplyFailedReason                = "ApplyFailed"
	HealthCheckFailedReason          = "HealthCheckFailed"
	PruneFailedReason                = "PruneFailed"
	DeletionSAMissingReason          = "DeletionSAMissing"
	RolloutHaltedReason              = "RolloutHalted"

	NoDriftReason        = "NoDrift"
	DriftDetectedReason  = "DriftDetected"
	DriftCorrectedReason = "DriftCorrected"
)

// Further reasons of a Blueprint's conditions.
const (
	ApprovalRequiredReason = "ApprovalRequired"
	MarkerUnreadableReason = "MarkerUnreadable"
	LayerFailedReason      = "LayerFailed"
	LayerSuspendedReason   = "LayerSuspended"
	DeadlineExceededReason = "DeadlineExceeded"
	DeletionStuckReason    = "DeletionStuck"
)

// The conditions of a Wavefront.
const (
	// GraphValidCondition is False while a cluster has a cycle, or a source that two Wavefronts claim.
	GraphValidCondition = "GraphValid"
	// HeldCondition is present while someone else has pinned or suspended a source.
	HeldCondition = "Held"
	// ShortIntervalCondition is present while a pinned GitRepository has an interval that makes Flux clone it often.
	ShortIntervalCondition = "ShortInterval"
)

// Reasons that the rollouts of Wavefronts, BundleReleases and Blueprints share.
const (
	EmptyWaveReason        = "EmptyWave"
	WaveStoppedReason      = "WaveStopped"
	NotInAWaveReason       = "NotInAWave"
	CheckNotPassedReason   = "CheckNotPassed"
	InvalidWindowReason    = "InvalidWindow"
	HealthUnknownReason    = "HealthUnknown"
	RevisionNotFoundReason = "RevisionNotFound"
	RejectedReason         = "Rejected"
	RolledBackReason       = "RolledBack"
	UndoneReason           = "Undone"
)

// Further reasons of a Wavefront's conditions, blockages and Events.
const (
	SourceConflictReason = "SourceConflict"
	NodeFailedReason     = "NodeFailed"
	NodeSuspendedReason  = "NodeSuspended"
	NodeOverdueReason    = "NodeOverdue"
	HeldReason           = "Held"
	ListingFailedReason  = "ListingFailed"
	PinFailedReason      = "PinFailed"
	AheadOfWaveReason    = "AheadOfWave"
	NothingPinnedReason  = "NothingPinned"
	NotPinnedReason      = "NotPinned"
	NotPinnableReason    = "NotPinnable"
	ShortIntervalReason  = "ShortInterval"
	TipRewoundReason     = "TipRewound"
	NotInFirstWaveReason = "NotInFirstWave"
	PinnedReason         = "Pinned"
	UnpinnedReason       = "Unpinned"
)

// KeyGeneratedReason is the reason of the warning Event that announces a generated age identity.
const KeyGeneratedReason = "KeyGenerated"

// CredentialsExposedReason is the reason of the warning Event that names the objects whose credentials have to be rotated.
const CredentialsExposedReason = "CredentialsExposed"

// Reasons of the Events about a GitTarget's pull requests and holds.
const (
	PullRequestOpenedReason = "PullRequestOpened"
	ChangeRevertedReason    = "ChangeReverted"
	HoldAbandonedReason     = "HoldAbandoned"
)
