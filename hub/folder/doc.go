// Package folder plans the edits that make a folder describe a cluster. It writes nothing.
//
// A document is removed only if its object was seen to be deleted, or is missing from a complete list.
// A file that describes something else, or that does not parse, is never changed.
package folder
