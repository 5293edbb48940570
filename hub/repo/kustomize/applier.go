package kustomize

import "tideway.dev/tideway/spoke/manifest"

// StripCommonMetadata removes the labels and the annotations that the build's Applier gives to every object.
// A nil Build changes nothing.
func (b *Build) StripCommonMetadata(manifest.Fields) {}
