// Package check holds a repository to Tideway's promises. It shares no code with the mirror: it reads Git with git,
// Secrets with sops, YAML as kubectl does, and the clusters with client-go.
package check

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// Promise is one thing that has to hold. It is also the error that says that it does not.
type Promise string

func (p Promise) Error() string { return "broken: " + string(p) }

// The promises.
const (
	Converges     Promise = "Git equals the clusters"
	KeepsPolicy   Promise = "nothing that policy denied is in any commit"
	KeepsSecrets  Promise = "no Secret is readable"
	KeepsObjects  Promise = "nothing was deleted that still exists"
	KeepsOthers   Promise = "other people's commits survive"
	KeepsGitValid Promise = "git fsck --strict passes"
)

// The workload starts values with these. Secret is a multiple of three bytes long, so that its base64 is always the same.
const (
	Denied = "DENIED-VALUE"
	Secret = "SECRET-VALUE"
)

// Life is a label that is unique to each object that is created, also under a name that was used before.
const Life = "life"

// Checker checks one bare repository, whose branch is main.
type Checker struct {
	Dir string
	// Sops is the program, and AgeKey what it decrypts with.
	Sops, AgeKey string

	// texts are by blob, and decrypted.
	texts map[string]string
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
