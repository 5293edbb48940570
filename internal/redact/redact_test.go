package redact

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAValueIsHiddenInEveryForm(t *testing.T) {
	secrets := Secrets{`pa"ss<word`, "first line\nsecond line", "on", ""}
	for text, want := range map[string]string{
		`is pa"ss<word.`:          "is (hidden).",
		`is "pa\"ss<word"`:        `is "(hidden)"`,
		`is pa\"ss\u003cword`:     "is (hidden)",
		"is cGEic3M8d29yZA==":     "is (hidden)",
		"near second line":        "near (hidden)",
		"the condition is on":     "the condition is (hidden)",
		`Invalid value: "SS": no`: `Invalid value: (hidden): no`,
	} {
		require.Equal(t, want, secrets.HideEchoes(text))
		require.Equal(t, text, Secrets{}.HideEchoes(text))
	}
}
