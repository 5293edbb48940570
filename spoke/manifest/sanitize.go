package manifest

// Sanitize removes the status and the metadata that the server set. It changes object in place.
func Sanitize(object Fields) {
	delete(object, "status")
	metadata := Get[Fields](object, "metadata")
	for _, key := range []string{
		"uid", "resourceVersion", "generation", "selfLink", "managedFields", "ownerReferences",
		"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
	} {
		delete(metadata, key)
	}
	annotations := Get[Fields](metadata, "annotations")
	delete(annotations, "kubectl.kubernetes.io/last-applied-configuration")
	if len(annotations) == 0 {
		delete(metadata, "annotations")
	}
}
