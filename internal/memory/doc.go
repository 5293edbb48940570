// Package memory keeps the hub within its memory limit.
//
// [Divide] shares a container's limit between the hub's own process and the child processes that evaluate modules.
// A [Gate] lets the work for a cluster start only while the hub's share has room for it. The Gate never stops work that
// has started, and never declines because of garbage.
//
// All sizes are in bytes.
package memory
