package credscan

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// matches reports whether a value is a credential, given that it stands under a name of this class.
func (c nameClass) matches(value string) bool {
	if c == ordinaryName {
		return false
	}
	if match := withDefault.FindStringSubmatch(value); match != nil {
		value = match[1]
	}
	if isHarmless(value) {
		return false
	}
	value = strings.TrimSpace(value)
	isNumber := strings.Trim(value, "0123456789") == ""
	switch {
	case c == passwordName:
		return !isNumber || len(value) >= 4
	case c == tokenName:
		return !isNumber || len(value) >= 12
	case strings.ContainsFunc(value, unicode.IsSpace), objectName.MatchString(value):
		return false
	case c == secretName:
		return len(value) >= 8 && (isMixed(value, 6, 2) || strings.ContainsAny(value, "!#$%&*+?^~")) ||
			isUUID.MatchString(value) || userAndPassword.MatchString(value) && strings.Count(value, ":") == 1 && !strings.Contains(value, "/")
	default:
		return looksRandom(value) || isBasicAuth(value)
	}
}

var (
	// switchWords are the values that turn something on or off, or choose a default.
	switchWords = words(`true false null nil none yes no on off enable enabled disable disabled required optional auto default
		redacted bearer basic`)
	// variable matches a variable or an expression of a shell, of Kubernetes, Flux, Grafana or Fluentd, or of a template.
	variable = regexp.MustCompile(`\$(__\w+)?\{.+\}|\$\(.+\)|^\$[({]|\{\{.+\}\}|^\{\{|%\(.+\)s|#\{ENV\b|` +
		`^(\w+ )?(\$[A-Za-z_][A-Za-z_.:/-]*\d?$|\x60[a-z]+ )|^'?\$[A-Z][A-Z0-9_]*[')]?$|^\$[a-z]+(_[a-z0-9]+)+$|^\$[\d@*]$`)
	// withDefault matches a variable of Spring or of a shell that falls back on a literal value.
	withDefault = regexp.MustCompile(`^\$\{(?:[A-Z][A-Z0-9_]*|\w+\.[\w.-]+):[-=]?([^?${}][^${}]*)\}$`)
	// placeholder matches a value that stands where a credential is going to be, or has been.
	placeholder = regexp.MustCompile(`^(\w+ )?(<.+>|%\w+%?|@\w+@|__\w+__|\{\w*\}|\((withheld|hidden).*\)|[*?xX.-]+|\{\}|\[\]|~)$`)
	// reference matches the ways in which tools point to a secret store, and the ciphertext of SOPS, Spring and Ansible.
	reference = regexp.MustCompile(`^(vault:|ref\+|arn:|env:|file:|os\.environ/|projects/[^/]+/secrets/|!\w+ |ENC[\[(]|\{cipher\}|\$ANSIBLE_VAULT)`)
	// location matches a URL, a path, the name of a key file, or a host with a port. The credentials within a URL are found by findInText.
	location = regexp.MustCompile(`^[a-z][a-z0-9+.-]*://\S*$|^(\.{0,2}|~)/[\w./@-]*$|^[\w-]+\.(key|pem|json|txt|ya?ml)$|^[a-z0-9.-]+:\d{2,5}$`)
	duration = regexp.MustCompile(`^(\d+(ms|[smhd]))+$`)
	// objectName matches names such as "web-tls" and "shop/db-5c8f7d9b6k", whose last part may be a generated suffix.
	objectName = regexp.MustCompile(`^([a-z][a-z0-9]{0,3}[a-z]*\d{0,3}[-./_])+[a-z0-9]{1,10}$`)
	isUUID     = regexp.MustCompile(`(?i)^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

// isHarmless reports whether a value is no credential under any name.
func isHarmless(value string) bool {
	value = strings.TrimSpace(value)
	if value == "" || reference.MatchString(value) {
		return true
	}
	if strings.Contains(value, "\n") {
		return false
	}
	// A random text in base64 can start with a slash.
	isLocation := location.MatchString(value) && (value[0] != '/' || value == strings.ToLower(value) || !looksRandom(value))
	return switchWords.Has(strings.ToLower(value)) || variable.MatchString(value) || placeholder.MatchString(value) ||
		isLocation || duration.MatchString(value)
}

// looksRandom reports whether a value is long, and mixes letters and digits as no words do.
func looksRandom(value string) bool { return len(value) >= 16 && isMixed(value, 12, 3) }

// isMixed reports whether a value has a run of at least length letters and digits that changes between the two so often.
func isMixed(value string, length, changes int) bool {
	runs := strings.FieldsFunc(value, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return slices.ContainsFunc(runs, func(run string) bool {
		count := 0
		for i := 1; i < len(run); i++ {
			if isDigit(run[i]) != isDigit(run[i-1]) {
				count++
			}
		}
		return len(run) >= length && count >= changes
	})
}

var userAndPassword = regexp.MustCompile(`^[\w.@$-]+:[[:graph:]]{3,}$`)

// isBasicAuth reports whether a value is a user and a password in base64, as in a Docker configuration.
func isBasicAuth(value string) bool {
	decoded, err := base64.StdEncoding.DecodeString(value)
	return err == nil && userAndPassword.Match(decoded)
}

func isDigit(c byte) bool  { return c >= '0' && c <= '9' }
func isLetter(c byte) bool { return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' }
