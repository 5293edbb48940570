package credscan

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// nameClass is what a name says about the value that stands under it.
type nameClass int

const (
	// ordinaryName says nothing.
	ordinaryName nameClass = iota
	// keyName is a name such as "key" or "auth". Only a long random value under it is a credential.
	keyName
	// secretName is a name such as "tlsSecret". Its value is a credential unless it reads like the name of an object.
	secretName
	// tokenName is a name such as "apiToken". Any value but a reference, a switch or a short number is a credential.
	tokenName
	// passwordName is like tokenName, except that a number such as 1234 counts too.
	passwordName
)

// nameHints are the parts of which a name needs one in order to be anything but ordinary.
var nameHints = []string{"pass", "pw", "secret", "token", "key", "cred", "auth", "sig", "cookie", "salt", "psk", ".p12", ".pfx", ".jks"}

func words(text string) sets.Set[string] { return sets.New(strings.Fields(text)...) }

var (
	// A name that ends in "key" is a tokenName after one of keyQualifiers, and likewise for "secret".
	keyQualifiers = words(`access account admin api app application auth client encryption hmac integration jwt license
		master private secret session shared signing storage subscription`)
	secretQualifiers = words(`api app application client consumer cookie csrf hmac jwt rpc session shared signing`)
	// After these words, "SECRET" in the name of an environment variable stands for a Kubernetes Secret.
	objectQualifiers = words(`ca cert certificate certs config credential credentials kubeconfig pull tls`)
	// descriptors end a name that is about a credential, and is not one.
	descriptors = words(`address alg algorithm annotation arn claim class count dir directory endpoint env field file filename
		fingerprint format header host id issuer kind label length location method mode mount name names namespace path
		pattern policy prefix property provider ref regex scope selector server source store suffix template thumbprint ttl
		type uri url user username var version`)
	// variants end a name without changing what it stands for.
	variants = words(`b64 base64 dev development live new old previous primary prod production qa ro rw secondary stage staging test`)
	// notCredentials rule a name out wherever they stand in it. Vault's injector takes the paths of secrets in annotations.
	notCredentials = words(`checksum digest existing inject sha256`)
	// upstreams are the words before "pass" in those directives of nginx that name a server.
	upstreams = words(`proxy fastcgi grpc memcached scgi uwsgi`)

	// passwordAbbreviations stand for a password only as whole words, since "bypass" and "compass" end in the same way.
	passwordAbbreviations = words(`pass pw pwd dbpass dbpw dbpwd adminpass adminpw adminpwd rootpass rootpw rootpwd userpass userpw userpwd
		bindpass bindpw bindpwd storepass storepw storepwd keypass keypw keypwd smtppass smtppw smtppwd requirepass requirepw requirepwd
		pgpass masterauth psk`)
)

func isPasswordWord(word string) bool {
	return passwordAbbreviations.Has(word) || hasAnySuffix(word, "password", "passwd", "passphrase")
}

func isTokenWord(word string) bool {
	return word == "authorization" || hasAnySuffix(word, "token", "apikey", "accesskey", "secretkey", "privatekey", "licensekey", "clientsecret")
}

func hasAnySuffix(text string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(text, suffix) })
}

// wordsOf splits a name at its punctuation and its camel case. Each word starts with a letter, and is in lower case.
func wordsOf(name string) (found []string) {
	isUpper := func(i int) bool { return i < len(name) && name[i] >= 'A' && name[i] <= 'Z' }
	isLower := func(i int) bool { return i < len(name) && name[i] >= 'a' && name[i] <= 'z' }
	// The last capital of a run starts the next word, as in "APIKey".
	startsWord := func(i int) bool { return isUpper(i) && (!isUpper(i-1) || isLower(i+1)) }
	for start := 0; start < len(name); {
		end := start + 1
		if isLetter(name[start]) {
			for end < len(name) && (isLetter(name[end]) || isDigit(name[end])) && !startsWord(end) {
				end++
			}
			found = append(found, strings.ToLower(name[start:end]))
		}
		start = end
	}
	return found
}

// classOf returns what a key, a flag or the name of a variable says about its value.
func classOf(name string) nameClass {
	lower := strings.ToLower(name)
	if !slices.ContainsFunc(nameHints, func(hint string) bool { return strings.Contains(lower, hint) }) {
		return ordinaryName
	}
	// The user and the password in this variable read like a namespace and a name.
	if lower == "neo4j_auth" {
		return passwordName
	}
	if hasAnySuffix(lower, ".p12", ".pfx", ".jks") && !strings.Contains(lower, "trust") && !strings.Contains(lower, "cacerts") {
		return tokenName
	}
	parts := wordsOf(strings.TrimSuffix(name, ".txt"))
	for len(parts) > 1 && variants.Has(parts[len(parts)-1]) {
		parts = parts[:len(parts)-1]
	}
	// A flag such as --no-password takes no value.
	if len(parts) == 0 || strings.HasPrefix(name, "--no-") || notCredentials.HasAny(parts...) || descriptors.Has(parts[len(parts)-1]) {
		return ordinaryName
	}
	isVariable := name == strings.ToUpper(name)
	class := classOfEnding(parts, isVariable)
	// A name such as API_KEY_STRIPE or SECRET_KEY_BASE goes on after the word that matters.
	for end := len(parts) - 1; end > 0; end-- {
		if classOfEnding(parts[:end], isVariable) >= tokenName {
			class = max(class, secretName)
		}
	}
	return class
}

// isDescription reports whether a name ends in a word such as "name" or "path", and so says something about a credential.
func isDescription(name string) bool {
	parts := wordsOf(name)
	return len(parts) > 0 && descriptors.Has(parts[len(parts)-1])
}

// classOfEnding judges a name by its last two words. isVariable is true for a name in capitals.
func classOfEnding(parts []string, isVariable bool) nameClass {
	last, qualifier := strings.TrimRight(parts[len(parts)-1], "0123456789"), ""
	if len(parts) > 1 {
		qualifier = parts[len(parts)-2]
	}
	// The word "secrets" nearly always names Kubernetes Secrets, and "tokens" is often a count.
	if last == "keys" && qualifier != "secret" || last == "passwords" || last == "tokens" && keyQualifiers.Has(qualifier) {
		last = strings.TrimSuffix(last, "s")
	}
	switch {
	case last == "key" && (slices.Contains(parts, "public") || slices.Contains(parts, "pub")):
		return ordinaryName
	case last == "key" && qualifier == "secret" && slices.ContainsFunc(parts, isPasswordWord):
		// This is the key under which a Secret has the password.
		return keyName
	case last == "pass" && upstreams.Has(qualifier) && !isVariable:
		return ordinaryName
	case isPasswordWord(last):
		return passwordName
	case isTokenWord(last),
		last == "key" && keyQualifiers.Has(qualifier),
		last == "cookie" && qualifier == "erlang",
		last == "secret" && (secretQualifiers.Has(qualifier) || isVariable && !objectQualifiers.Has(qualifier)):
		return tokenName
	case strings.HasSuffix(last, "secret"), last == "credential", last == "credentials", last == "creds", last == "salt",
		isVariable && (last == "key" || last == "auth"):
		return secretName
	case last == "key", last == "auth", last == "sig":
		return keyName
	default:
		return ordinaryName
	}
}
