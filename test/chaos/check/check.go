// Package check verifies that a repository keeps Tideway's promises. It shares no code with the mirror, so that a bug cannot hide
// in both: it reads Git with git, Secrets with sops, YAML as kubectl does, and the clusters with client-go.
package check

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// Promise is a guarantee that the checks verify. It is also an error, which errors.Is finds in the result of a check when that
// guarantee is broken.
type Promise string

func (p Promise) Error() string { return "broken: " + string(p) }

// The promises.
const (
	Converges        Promise = "Git equals the clusters"
	KeepsPolicy      Promise = "nothing that policy denied is in any commit"
	KeepsSecrets     Promise = "no Secret is readable"
	KeepsCredentials Promise = "no credential outside a Secret is readable"
	KeepsChanges     Promise = "every change that a later one would erase is in the history, or in a gap"
	ClosesGaps       Promise = "every gap ends once the faults have"
	NeverSamples     Promise = "a person's edit is never sampled"
	IgnoresMerges    Promise = "merges change nothing in what history lists"
	KeepsObjects     Promise = "nothing was deleted that still exists"
	KeepsOthers      Promise = "other people's commits survive"
	KeepsGitValid    Promise = "git fsck --strict passes"
)

// The workload starts a value with Denied if policy must keep it out of Git, and with Secret if it is a Secret's value. The
// length of Secret is a multiple of three bytes, so its base64 encoding does not depend on what follows it.
const (
	Denied = "DENIED-VALUE"
	Secret = "SECRET-VALUE"
)

// Credential is part of each password, token and private key that the workload puts into an object other than a Secret. It
// looks random, so that no detector takes it for a placeholder, and it is valid base64.
const Credential = "Zq7Kx2Vw9Rt4"

// Value is the key of a label whose value differs for each state that the workload writes.
const Value = "value"

// Life is the key of a label that identifies one lifetime of an object. An object that is deleted and created again under the
// same name gets a new value.
const Life = "life"

// Checker checks one bare repository, whose branch is main.
type Checker struct {
	Dir string
	// Sops is the path of the sops program, and AgeKey is the private key that it decrypts with.
	Sops, AgeKey string
	// List returns what tideway history -o json prints in a clone that has a commit checked out, or "" if the command fails.
	List func(commit string) string

	// texts caches the content of blobs.
	texts map[textKey]string
}

type textKey struct {
	blob      string
	decrypted bool
}

func broken(p Promise, format string, args ...any) error {
	return fmt.Errorf("%w: %s", p, fmt.Sprintf(format, args...))
}

func (c *Checker) git(ctx context.Context, stdin string, args ...string) (string, error) {
	return c.run(ctx, stdin, "git", args...)
}

func (c *Checker) run(ctx context.Context, stdin, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = c.Dir, strings.NewReader(stdin), &stderr
	cmd.Env = append(os.Environ(), "SOPS_AGE_KEY="+c.AgeKey, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", cmd, err, &stderr)
	}
	return string(out), err
}
