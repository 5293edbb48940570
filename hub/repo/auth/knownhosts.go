package auth

import (
	"cmp"
	"errors"
	"os"
	"regexp"

	"github.com/skeema/knownhosts"
)

var (
	knownHostsKeys = []string{"known_hosts", "ssh_known_hosts"}
	lineNumber     = regexp.MustCompile(`line \d+`)
)

// parseKnownHosts parses SSH host keys. It writes them to a temporary file first, because the library reads only files.
func parseKnownHosts(hosts secretData, scratchDir string) (*knownhosts.HostKeyDB, error) {
	text := hosts.get(knownHostsKeys...)
	if text == "" {
		return nil, hosts.missing("the host's keys under known_hosts or ssh_known_hosts")
	}
	name, err := writeTemp(scratchDir, text)
	if err != nil {
		name, err = writeTemp(os.TempDir(), text)
		if err != nil {
			return nil, errors.New("known_hosts cannot be checked: neither the hub's --data-dir nor its temporary directory can be written")
		}
	}
	defer os.Remove(name)
	db, err := knownhosts.NewDB(name)
	if err == nil {
		return db, nil
	}
	// As in OpenSSH, the library skips bad lines, and fails only if no line is good. Its error is untyped and names the
	// temporary file, so take only the line number from the text.
	return nil, hosts.malformed("has no host key in known_hosts: see %s, and use the output of ssh-keyscan",
		cmp.Or(lineNumber.FindString(err.Error()), "its lines"))
}

// writeTemp writes text to a new file in dir, and returns the file's name. The caller removes the file.
func writeTemp(dir, text string) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(dir, "known_hosts-")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(text + "\n")
	err = errors.Join(err, file.Close())
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return file.Name(), err
}
