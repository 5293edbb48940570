package diff

import (
	"regexp"
	"slices"

	"tideway.dev/tideway/spoke/credscan"
	"tideway.dev/tideway/spoke/manifest"
)

// HideCredentials returns two versions of an object that is not sensitive in a form that may be shown. Either version may
// be nil. A credential that differs from the one in the same place of before reads "(hidden, changed)".
// hidden is true if some value cannot be seen, so that equal results do not mean equal objects.
//
// Where one version has a value encrypted or withheld, the other version's value is hidden in the same way.
// The two then look the same unless something else differs.
func HideCredentials(before, after manifest.Fields) (shownBefore, shownAfter manifest.Fields, hidden bool) {
	sides := []manifest.Fields{manifest.Copy(before), manifest.Copy(after)}
	placeholder, changed := hiddenText, hiddenChangedText
	if credscan.IsWithheld(before) || credscan.IsWithheld(after) {
		placeholder, changed = credscan.Withheld, credscan.Withheld
		hidden = true
	}
	for _, side := range []manifest.Fields{before, after} {
		// Tideway has written the pattern. If someone has broken it, the ciphertext is shown, which is harmless.
		keys, err := regexp.Compile(manifest.Get[string](side, "sops", "encrypted_regex"))
		if err == nil && keys.String() != "" {
			hideUnderKeys(sides[0], keys)
			hideUnderKeys(sides[1], keys)
			hidden = true
		}
	}
	earlier := map[string][]string{}
	for _, side := range sides {
		dropProtection(side)
		for _, found := range credscan.Find(side) {
			if secrets, existed := earlier[found.Pointer]; existed && !slices.Equal(secrets, found.Secrets()) {
				found.Mask(side, changed)
			} else {
				found.Mask(side, placeholder)
			}
			earlier[found.Pointer] = found.Secrets()
			hidden = true
		}
	}
	return sides[0], sides[1], hidden
}

// hideUnderKeys hides, in place, the values that sops encrypts for a pattern of keys.
func hideUnderKeys(value manifest.Value, keys *regexp.Regexp) {
	switch value := value.(type) {
	case manifest.Fields:
		for key, field := range value {
			if keys.MatchString(key) {
				value[key] = hide(field, nil)
			} else {
				hideUnderKeys(field, keys)
			}
		}
	case manifest.List:
		for _, item := range value {
			hideUnderKeys(item, keys)
		}
	}
}

// dropProtection removes what Tideway adds to a document when it encrypts or withholds the document's credentials.
func dropProtection(document manifest.Fields) {
	if manifest.Get[manifest.Fields](document, "sops") != nil || credscan.IsWithheld(document) {
		manifest.Remove(document, []string{
			"/sops", manifest.ChildPointer("/metadata/annotations", manifest.DigestAnnotation),
			manifest.ChildPointer("/metadata/labels", credscan.WithheldLabel),
		})
	}
}
