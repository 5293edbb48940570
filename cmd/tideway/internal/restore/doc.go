// Package restore applies the objects in a folder to a cluster, for tideway restore, and then checks the result.
//
// A restore deletes nothing, and changes no existing object unless Options.UpdateExisting is set. The failure of one object
// stops no other object, and running the restore again does what is left. The package also guarantees that:
//
//   - A claim gets the volume that it had, or a new one. No volume goes to another claim.
//   - Each field goes back to the field manager that had it, so that the next apply does what it would have done before.
//   - An object that controls an outside resource does not act on it, unless Options.TakeOver is set.
//
// An object is written in up to two steps. It is created with some fields overridden, for example to keep a controller from
// acting on it too early. It is finished once the objects that it needs exist. Between the two steps the object has
// manifest.UnfinishedAnnotation, by which a later run finds the work of an interrupted one.
package restore
