package githost

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// shown makes each breaker visible as a middle dot.
func shown(text string) string { return strings.ReplaceAll(text, breaker, "·") }

func TestPlainLeavesOrdinaryTextAlone(t *testing.T) {
	for _, text := range []string{
		"alice@example.com", "Alice <alice@example.com>", "system:serviceaccount:shop:deployer", "Zoë O'Neill",
		"Update Deployment shop/web-1\n\nby kubectl-set\n", "ghcr.io/acme/web@sha256:0123", "draft-service", "wiper", "high-1",
		"[UPDATE] apps/v1/deployments/web", "containers[name=web]: a < b && c", "SHA-256 for OPS-12", "a\u200cb",
	} {
		require.Equal(t, text, Plain(text))
	}
}

func TestPlainBreaksWhatAHostActsOn(t *testing.T) {
	for _, want := range []string{
		"@·alice", "cc @·acme/ops,@·all (@·bob) _@·carol_", "@·@·alice", `\@·alice`, "&·commat;alice", "&·#·64;alice", "&·#x40;alice",
		"closes #·1", "!·1", "&·1", "fixes acme/fleet#·1", "GH-·1", "gl-·1", "[·issue:1]", "Closes OPS-·12",
		"fixes https:·//git.example.com/acme/fleet/-/issues/·1", "git.example.com/acme/fleet/pull/·1",
		"·/close", "a\n  ·/merge\n·/approve",
		"<·img src=x>", "<·b>a<·/b>", "<·!-- a", "[a]·(b)", "![a]·(b)", "[a]·: b", "<·https:·//example.com>", "www·.example.com",
		"[skip· ci]", "[CI· SKIP]", "[no· ci]", "[skip· actions]", "[ci·-skip]", "***NO_·CI***", "a\n\n\nskip-·checks: true",
		"D·raft: a", "[·Draft] a", "(·draft) a", "W·IP: a", "[·WIP] a", "w·ip", "fixup·! a",
	} {
		got := Plain(strings.ReplaceAll(want, "·", ""))
		require.Equal(t, want, shown(got))
		require.Equal(t, got, Plain(got))
	}
}

func TestControlCharactersHideNoTrigger(t *testing.T) {
	require.Equal(t, "#·1\n·/close\n·/merge\nabc", shown(Plain("#\x001\r/close\r\n/merge\u2028a\u202ebc")))
}

func TestCode(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "` `",
		"ghcr.io/acme/web:1.2@sha256:0123":   "`ghcr.io/acme/web:1.2@sha256:0123`",
		"https://example.com/a?b=c":          "`https://example.com/a?b=c`",
		"a` | b\n/close":                     "`aˋ ∣ b /close`",
		"@alice closes #1 [skip ci]":         "`@·alice closes #·1 [skip· ci]`",
		"https://example.com/a/b/issues/1":   "`https:·//example.com/a/b/issues/·1`",
		"https://example.com/a/b/%69ssues/1": "`https:·//example.com/a/b/%69ssues/1`",
		"<!-- a -->":                         "`<·!-- a -->`",
	} {
		require.Equal(t, want, shown(Code(text)))
	}
}

func FuzzInertText(f *testing.F) {
	f.Add("closes #1 @alice `a` | b\n/close [skip ci] <b>")
	f.Fuzz(func(t *testing.T, text string) {
		require.Regexp(t, "^`[^`|\r\n]+`$", Code(text))
		for _, inert := range []string{Code(text), Plain(text)} {
			require.NotRegexp(t, `[#!]\d|(^|\W)@\w|(?m:^/)|\]\(|\[skip ci\]`, inert)
		}
	})
}
