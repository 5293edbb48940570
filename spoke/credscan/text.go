package credscan

import (
	"encoding/base64"
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"

	ahocorasick "github.com/BobuSumisu/aho-corasick"

	"tideway.dev/tideway/internal/admissionapi"
)

// minText is the length of the shortest text that can hold a credential together with what shows that it is one.
const minText = 8

// detector looks for credentials around one occurrence of a keyword in a text. It also returns the position up to which
// further occurrences need no look.
type detector func(text string, keyword span) (found []span, checkedUntil int)

// lineDetector is a detector that may read ahead in the lines of the text.
type lineDetector func(lines *textLines, keyword span) (found []span, checkedUntil int)

// keywordIndex finds the keywords of all detectors in one pass, so that a text without any keyword costs next to nothing.
type keywordIndex struct {
	trie      *ahocorasick.Trie
	detectors []lineDetector
	// byPattern has, for each pattern of the trie, indexes into detectors.
	byPattern [][]int
}

var keywords = sync.OnceValue(func() keywordIndex {
	var index keywordIndex
	byKeyword := map[string][]int{}
	addForLines := func(d lineDetector, keywords ...string) {
		for _, keyword := range keywords {
			byKeyword[keyword] = append(byKeyword[keyword], len(index.detectors))
		}
		index.detectors = append(index.detectors, d)
	}
	add := func(d detector, keywords ...string) {
		addForLines(func(lines *textLines, keyword span) ([]span, int) { return d(lines.text, keyword) }, keywords...)
	}
	addForLines(findAssignment, nameHints...)
	add(findURLPassword, "://")
	add(findDSNPassword, "@tcp(")
	add(findPostgresLogin, ":5432:", ":5433:", ":6432:", ":*:")
	add(findSecretBlock, "stringdata:", "securejsondata:")
	for keyword, pattern := range phrases {
		add(phraseDetector(pattern), keyword)
	}
	add(commandDetector("-p"), "mysql", "mariadb")
	add(commandDetector("-a "), "redis-cli")
	add(findPrivateKey, "private key")
	add(findEncodedPrivateKey, "ls0tls1crudjti")
	for _, rule := range vendorRules() {
		add(rule.find, rule.Keywords...)
	}
	patterns := slices.Sorted(maps.Keys(byKeyword))
	for _, pattern := range patterns {
		index.byPattern = append(index.byPattern, byKeyword[pattern])
	}
	index.trie = ahocorasick.NewTrieBuilder().AddStrings(patterns).Build()
	return index
})

// findInText returns the credentials within a text, such as a URL, a command line or a whole configuration file.
func findInText(text string) (spans []span) {
	if len(text) < minText {
		return nil
	}
	// Only ASCII is folded, because folding other letters could change the positions.
	lower := []byte(text)
	for i, c := range lower {
		if c >= 'A' && c <= 'Z' {
			lower[i] = c + 'a' - 'A'
		}
	}
	index := keywords()
	lines := &textLines{text: text, hasLineFeed: strings.Contains(text, "\n")}
	checkedUntil := map[int]int{}
	index.trie.Walk(lower, func(last, length, pattern int64) bool {
		keyword := span{int(last - length + 1), int(last + 1)}
		for _, d := range index.byPattern[pattern] {
			if keyword.start >= checkedUntil[d] {
				var found []span
				found, checkedUntil[d] = index.detectors[d](lines, keyword)
				spans = append(spans, found...)
			}
		}
		return true
	})
	return spans
}

// blanks are the characters that end a word.
const blanks = " \t\r\n\f"

// maxURL limits how far a URL or a data source name is followed.
const maxURL = 1024

var (
	// urlUserInfo matches what follows "://" in a URL with a user. People leave slashes and "@" in passwords unescaped.
	urlUserInfo = regexp.MustCompile(`^([^\s:/?#"']*)(?::([^\s"']+))?@`)
	// portAndPath matches what only looks like a password: a port, followed by a path or by the next URL of a list.
	portAndPath = regexp.MustCompile(`^\d+[/?,;]`)
)

func findURLPassword(text string, keyword span) ([]span, int) {
	rest, _, _ := strings.Cut(text[keyword.end:min(len(text), keyword.end+maxURL)], "://")
	if !strings.Contains(rest, "@") {
		return nil, keyword.end
	}
	match := urlUserInfo.FindStringSubmatchIndex(rest)
	if match == nil {
		return nil, keyword.end
	}
	user := span{keyword.end + match[2], keyword.end + match[3]}
	// Some hosts take a token in place of the user. The public key in a Sentry address has 32 characters.
	if name := text[user.start:user.end]; len(name) > 32 && looksRandom(name) {
		return []span{user}, user.end
	}
	if match[4] < 0 {
		return nil, keyword.end
	}
	password := rest[match[4]:match[5]]
	if isHarmless(password) {
		// The match may have run on to a later "@", and past a variable in the host.
		password, _, _ = strings.Cut(password, "@")
		match[5] = match[4] + len(password)
	}
	isImageTag := strings.HasPrefix(rest[match[5]:], "@sha256:")
	if isImageTag || portAndPath.MatchString(password) || isHarmless(password) {
		return nil, keyword.end
	}
	return []span{{keyword.end + match[4], keyword.end + match[5]}}, keyword.end + match[5]
}

// findDSNPassword finds the password in a data source name of Go's MySQL driver, which is user:password@tcp(host)/database.
func findDSNPassword(text string, keyword span) ([]span, int) {
	login := text[max(0, keyword.start-maxURL):keyword.start]
	login = login[strings.LastIndexAny(login, blanks+`"'`)+1:]
	for {
		user, password, _ := strings.Cut(login, ":")
		switch {
		case password == "":
			return nil, keyword.end
		case user == "" || !isNameByte(user[len(user)-1]):
			login = password
		case isHarmless(password):
			return nil, keyword.end
		default:
			return []span{{keyword.start - len(password), keyword.start}}, keyword.end
		}
	}
}

// postgresLogin matches a line of a .pgpass file, which is host:port:database:user:password.
var postgresLogin = regexp.MustCompile(`^[^:]+:(?:\d{4,5}|\*):[\w*-]+:[\w*.@-]+:(.+)$`)

// findPostgresLogin finds the password in a line of a .pgpass file, also where a command writes that line.
func findPostgresLogin(text string, keyword span) ([]span, int) {
	const boundaries = " \t\r\n\"'"
	lead := leadOf(text, keyword.start)
	start := keyword.start - len(lead) + strings.LastIndexAny(lead, boundaries) + 1
	end := keyword.end + indexAnyOrEnd(text[keyword.end:], boundaries)
	match := postgresLogin.FindStringSubmatch(text[start:end])
	address, _, _ := strings.Cut(text[start:end], "/")
	if match == nil || net.ParseIP(address) != nil || !passwordName.matches(match[1]) {
		return nil, end
	}
	return []span{{end - len(match[1]), end}}, end
}

// longFlags start like MySQL's -p, and belong to commands such as "find /var/lib/mysql -print".
var longFlags = words(`-path -perm -port -print -print0 -printf -prune`)

// commandDetector finds the password after a flag, anywhere in the command that starts with the keyword.
func commandDetector(flag string) detector {
	return func(text string, keyword span) ([]span, int) {
		command := text[keyword.end:min(len(text), keyword.end+maxURL)]
		if value, ok := valueOfFlag(command, flag); ok && passwordName.matches(command[value.start:value.end]) {
			if longFlags.Has(flag + command[value.start:value.end]) {
				return nil, keyword.end + value.end
			}
			return []span{{keyword.end + value.start, keyword.end + value.end}}, keyword.end + value.end
		}
		// The arguments that have just been searched may repeat the keyword.
		rest := command[:min(len(command), maxURL/2)]
		if strings.HasPrefix(rest, " ") && !strings.Contains(rest, " "+flag) {
			return nil, keyword.end + indexAnyOrEnd(rest, "\r\n|;&")
		}
		return nil, keyword.end
	}
}

// programSuffixes turn the name of a database's client into that of one of its tools.
var programSuffixes = []string{"-dump", "dump", "-admin", "admin"}

// valueOfFlag returns the first value that directly follows a flag, in the rest of a command after the program's name.
func valueOfFlag(command, flag string) (_ span, found bool) {
	if !strings.Contains(command, flag) {
		return span{}, false
	}
	i := 0
	for _, suffix := range programSuffixes {
		if strings.HasPrefix(command, suffix) {
			i = len(suffix)
		}
	}
	for spaceLength(command[i:]) > 0 {
		for spaceLength(command[i:]) > 0 {
			i += spaceLength(command[i:])
		}
		if value, isFlag := strings.CutPrefix(command[i:], flag); isFlag {
			if strings.HasPrefix(value, `"`) || strings.HasPrefix(value, `'`) {
				value = value[1:]
			}
			if length := indexAnyOrEnd(value, blanks+`"'`); length > 0 {
				start := len(command) - len(value)
				return span{start, start + length}, true
			}
		}
		for i < len(command) && !endsCommand(command[i]) && spaceLength(command[i:]) == 0 {
			i++
		}
	}
	return span{}, false
}

func endsCommand(c byte) bool {
	return c == '\n' || c == '\r' || c == '\f' || c == '|' || c == ';' || c == '&'
}

// spaceLength returns the length of the space, the tab or the escaped line break that a text starts with, or 0.
func spaceLength(text string) int {
	switch {
	case strings.HasPrefix(text, " "), strings.HasPrefix(text, "\t"):
		return 1
	case strings.HasPrefix(text, "\\\n"):
		return 2
	case strings.HasPrefix(text, "\\\r\n"):
		return 3
	default:
		return 0
	}
}

// phrases has, by keyword, the statements, addresses and lines of files whose passwords findAssignment does not find. A pattern has to
// match right after its keyword, and its group is the password.
var phrases = map[string]*regexp.Regexp{
	"identified by":             regexp.MustCompile(`^\s+['"]([^'"]+)['"]`),
	"discord.com/api/webhooks/": regexp.MustCompile(`^\d+/([\w-]{60,})`),
	"api.telegram.org/bot":      regexp.MustCompile(`^(\d+:[\w-]{30,})`),
	admissionapi.Path:           regexp.MustCompile(`^[a-z0-9.-]+/([a-z0-9]+)`),
	"jdbc:oracle:":              regexp.MustCompile(`^\w+:[\w$#]+/([^@\s]+)@`),
	"machine ":                  regexp.MustCompile(`^\S+\s+login\s+\S+\s+password\s+([^\s"']+)`),
	"stats auth ":               regexp.MustCompile(`^[^\s:]+:["']?([^\s"']+)`),
	"insecure-password ":        regexp.MustCompile(`^["']?([^\s"']+)`),
	"x-honeycomb-team":          regexp.MustCompile(`^["']?[=:] ?["']?(\w{20,})`),
}

func phraseDetector(pattern *regexp.Regexp) detector {
	return func(text string, keyword span) ([]span, int) {
		rest := text[keyword.end:min(len(text), keyword.end+maxURL)]
		match := pattern.FindStringSubmatchIndex(rest)
		if match == nil || !passwordName.matches(rest[match[2]:match[3]]) {
			return nil, keyword.end
		}
		return []span{{keyword.end + match[2], keyword.end + match[3]}}, keyword.end + match[3]
	}
}

var (
	// keyBegin matches what stands before "PRIVATE KEY" in the first line of a PEM block, and keyBody what follows.
	keyBegin = regexp.MustCompile(`-BEGIN[ A-Z0-9]*$`)
	keyBody  = regexp.MustCompile(`^(?: BLOCK)?-+(?:\s|\\[rn])*[A-Za-z0-9+/][\w+/=:-]{6}`)
)

// findPrivateKey finds a PEM block with a private key. A block that lacks its last line reaches to the end of the text.
func findPrivateKey(text string, keyword span) ([]span, int) {
	start := max(0, keyword.start-32)
	begin := keyBegin.FindStringIndex(text[start:keyword.start])
	if begin == nil || !keyBody.MatchString(text[keyword.end:]) {
		return nil, keyword.end
	}
	end := len(text)
	if i := strings.Index(text[keyword.end:], "-END"); i >= 0 {
		end = keyword.end + i + len("-END")
	}
	return []span{{start + begin[0], end}}, end
}

var base64Lines = regexp.MustCompile(`^[A-Za-z0-9+/=]+(?:\s*\n\s*[A-Za-z0-9+/=]+(?m:\r?$))*`)

// findEncodedPrivateKey finds PEM blocks in base64, as a kubeconfig has them, if one of the blocks is a private key.
func findEncodedPrivateKey(text string, keyword span) ([]span, int) {
	encoded := base64Lines.FindString(text[keyword.start:])
	end := keyword.start + len(encoded)
	// After an error, decoded has all that came before it.
	decoded, _ := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(encoded), ""))
	if !strings.Contains(string(decoded), "PRIVATE KEY") {
		return nil, end
	}
	return []span{{keyword.start, end}}, end
}
