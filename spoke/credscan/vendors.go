package credscan

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	gitleaks "github.com/zricethezav/gitleaks/v8/config"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// A rule's pattern is tried from vendorLead bytes before its keyword to vendorReach bytes after it, and not on the whole text.
const (
	vendorLead  = 80
	vendorReach = 1200
)

// vendorRule is a rule of Gitleaks for the tokens of one service. Gitleaks' own detector is made for repositories. It compiles
// every pattern at the start, and would bring its archive readers and its terminal output into the hub.
type vendorRule struct {
	ID, Regex, Path string
	Keywords        []string
	// Entropy is the Shannon entropy in bits per character that a token has to exceed.
	Entropy float64
	// Allowlists have the patterns of well-known examples.
	Allowlists []struct{ Regexes []string }

	compile sync.Once
	pattern *regexp.Regexp
	allowed []*regexp.Regexp
}

// vendorRules returns the rules of Gitleaks, except for those that need a file's name and those that this package replaces.
// The generic rule takes the names of Secrets for credentials, and misses every password that is not random.
func vendorRules() []*vendorRule {
	var config struct{ Rules []*vendorRule }
	utilruntime.Must(toml.Unmarshal([]byte(gitleaks.DefaultConfig), &config))
	return slices.DeleteFunc(config.Rules, func(r *vendorRule) bool {
		return r.Path != "" || r.ID == "generic-api-key" || r.ID == "private-key"
	})
}

// find is the rule's detector.
func (r *vendorRule) find(text string, keyword span) (found []span, checkedUntil int) {
	// Keywords such as "sk" and "ey" occur within many words, and a token starts with them.
	if keyword.end-keyword.start < 4 && keyword.start > 0 && isLetter(text[keyword.start-1]) {
		return nil, keyword.end
	}
	r.compile.Do(func() {
		r.pattern = regexp.MustCompile(r.Regex)
		for _, list := range r.Allowlists {
			for _, allowed := range list.Regexes {
				r.allowed = append(r.allowed, regexp.MustCompile(allowed))
			}
		}
	})
	start := max(0, keyword.start-vendorLead)
	near := text[start:min(len(text), keyword.end+vendorReach)]
	for _, match := range r.pattern.FindAllStringSubmatchIndex(near, -1) {
		// The token is the first group if the pattern has one, and otherwise the whole match.
		if len(match) > 2 && match[3] > match[2] {
			match = match[2:]
		}
		token := near[match[0]:match[1]]
		isExample := slices.ContainsFunc(r.allowed, func(allowed *regexp.Regexp) bool { return allowed.MatchString(token) })
		if !isExample && entropy(token) > r.Entropy && !hasVariable(strings.Trim(token, `"'`)) {
			found = append(found, span{start + match[0], start + match[1]})
		}
	}
	return found, keyword.end + vendorReach/2
}

// entropy returns the Shannon entropy of a text, in bits per byte.
func entropy(text string) (bits float64) {
	var counts [256]int
	for i := range len(text) {
		counts[text[i]]++
	}
	for _, count := range counts {
		if count > 0 {
			share := float64(count) / float64(len(text))
			bits -= share * math.Log2(share)
		}
	}
	return bits
}
