package credscan

import (
	"encoding/base64"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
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
	case containsAny(value, " \n"):
		return false
	default:
		return c.matchesWord(value) && !strings.ContainsFunc(value, unicode.IsSpace) && !objectName.MatchString(value)
	}
}

// matchesWord reports whether a value has the shape that a credential needs under a secretName or a keyName.
func (c nameClass) matchesWord(value string) bool {
	if c == keyName {
		return looksRandom(value) || isBasicAuth(value)
	}
	return len(value) >= 8 && (containsAny(value, "!#$%&*+?^~") || isMixed(value, 6, 2)) || isUUID.MatchString(value) ||
		strings.Count(value, ":") == 1 && !strings.Contains(value, "/") && userAndPassword.MatchString(value)
}

var (
	// switchWords are the values that turn something on or off, or choose a default.
	switchWords = words(`true false null nil none yes no on off enable enabled disable disabled required optional auto default
		redacted bearer basic`)
	// leadingVariable matches the variables that count only at the start of a value, and namedVariable those of Grafana and Fluentd.
	leadingVariable = regexp.MustCompile(`^(?:\$[({]|\{\{|` +
		`(\w+ )?(\$[A-Za-z_][A-Za-z_.:/-]*\d?$|\x60[a-z]+ )|'?\$[A-Z][A-Z0-9_]*[')]?$|\$[a-z]+(_[a-z0-9]+)+$|\$[\d@*]$)`)
	namedVariable = regexp.MustCompile(`\$__\w+\{.+\}|#\{ENV\b`)
	// withDefault matches a variable of Spring or of a shell that falls back on a literal value.
	withDefault = regexp.MustCompile(`^\$\{(?:[A-Z][A-Z0-9_]*|\w+\.[\w.-]+):[-=]?([^?${}][^${}]*)\}$`)
	// placeholderWord matches the placeholders that have no spaces.
	placeholderWord = regexp.MustCompile(`^(%\w+%?|@\w+@|__\w+__|\{\w*\}|[*?xX.-]+|\[\]|~)$`)
	// reference matches the ways in which tools point to a secret store, and the ciphertext of SOPS, Spring and Ansible.
	reference = regexp.MustCompile(`^(vault:|ref\+|arn:|env:|file:|os\.environ/|projects/[^/]+/secrets/|!\w+ |ENC[\[(]|\{cipher\}|\$ANSIBLE_VAULT)`)
	// location matches a URL, a path, the name of a key file, or a host with a port. The credentials within a URL are found by findInText.
	location = regexp.MustCompile(`^(?:[a-z][a-z0-9+.-]*://\S*|(\.{0,2}|~)/[\w./@-]*|[\w-]+\.(key|pem|json|txt|ya?ml)|[a-z0-9.-]+:\d{2,5})$`)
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
	isSwitch := len(value) <= maxName && switchWords.Has(strings.ToLower(value))
	return isSwitch || isLocation || hasVariable(value) || isPlaceholder(value) || duration.MatchString(value)
}

// hasVariable reports whether a value has a variable or an expression of a shell, of Kubernetes, Flux, Grafana or Fluentd, or of
// a template.
func hasVariable(value string) bool {
	for line := range strings.SplitSeq(value, "\n") {
		if encloses(line, "${", "}") || encloses(line, "$(", ")") || encloses(line, "{{", "}}") || encloses(line, "%(", ")s") {
			return true
		}
	}
	mayBeNamed := encloses(value, "$__", "}") || strings.Contains(value, "#{ENV")
	return leadingVariable.MatchString(value) || mayBeNamed && namedVariable.MatchString(value)
}

// isPlaceholder reports whether a line stands where a credential is going to be, or has been. It may start with a word such as "Bearer".
func isPlaceholder(line string) bool {
	if word := wordLength(line); word > 0 && strings.HasPrefix(line[word:], " ") {
		line = line[word+1:]
	}
	switch {
	case strings.HasPrefix(line, "<"):
		return len(line) > len("<>") && strings.HasSuffix(line, ">")
	case strings.HasPrefix(line, "(withheld"), strings.HasPrefix(line, "(hidden"):
		return strings.HasSuffix(line, ")")
	default:
		return placeholderWord.MatchString(line)
	}
}

// looksRandom reports whether a value is long, and mixes letters and digits as no words do.
func looksRandom(value string) bool { return len(value) >= 16 && isMixed(value, 12, 3) }

// isMixed reports whether a value has a run of at least length letters and digits that changes between the two so often.
func isMixed(value string, length, changes int) bool {
	if !containsAny(value, "0123456789") {
		return false
	}
	start, count := 0, 0
	for i, r := range value {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			start, count = -1, 0
			continue
		}
		if start < 0 {
			start = i
		}
		if i > start && isDigit(value[i]) != isDigit(value[i-1]) {
			count++
		}
		if count >= changes && i+utf8.RuneLen(r)-start >= length {
			return true
		}
	}
	return false
}

var userAndPassword = regexp.MustCompile(`^[\w.@$-]+:[[:graph:]]{3,}$`)

// isBasicAuth reports whether a value is a user and a password in base64, as in a Docker configuration.
func isBasicAuth(value string) bool {
	if strings.Contains(strings.TrimRight(value, "=\r\n"), "=") {
		return false
	}
	decoded, err := base64.StdEncoding.DecodeString(value)
	return err == nil && userAndPassword.Match(decoded)
}

func isDigit(c byte) bool  { return c >= '0' && c <= '9' }
func isLetter(c byte) bool { return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' }
