// Package manifest turns a live Kubernetes object into the YAML that its author would apply. It removes only what the
// cluster or a controller has set, and the YAML that it writes reads back as exactly the same object.
//
// Objects are handled as decoded JSON, in [Fields]. The package has three main functions:
//
//   - [Sanitize] removes the status, the server's metadata, the values that the cluster has assigned, and the defaults.
//     What remains is called the object's manifest. What a restore needs of the rest goes into the object's [Record].
//   - [Marshal] writes a manifest as YAML. Equal manifests give equal bytes.
//   - [Adapt] updates a document, which is YAML that a person has written, so that it describes a live object again.
//     Adapt knows which differences do not matter, and leaves those as the person wrote them.
//
// An author is any field manager outside the control plane. A pointer is a JSON pointer (RFC 6901). A variable is one
// that Flux substitutes after a build, such as ${region}.
package manifest
