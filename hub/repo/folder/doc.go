// Package folder plans the file edits that make a folder in Git describe the objects of a cluster. It writes nothing.
//
// An Index knows which document describes which object. Plan turns changed objects into file edits, and PlanResync
// compares the whole folder with the cluster to find such changes. Check and Read only look at a folder.
//
// The package guarantees that:
//
//   - An object's document is found by its identity, in whichever file it is, and gets the smallest edit that matches the object.
//   - Under a kustomization, an edit is planned only if rendering it gives the live object. Any other object may change
//     only into the state that it has in the cluster.
//   - A document is removed only if its object was seen to be deleted, or is missing from a complete list.
//   - No edit adds a credential to the folder in the clear. The credential is encrypted or withheld, or the change is refused.
//   - A document that does not parse is never changed, and neither is any file outside the folder.
//
// A "plain" document is a document that no kustomization of the folder includes. A "marked" document starts with
// manifest.Mark, which Tideway puts on the documents that it creates.
package folder
