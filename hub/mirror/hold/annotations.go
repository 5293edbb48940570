package hold

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/spoke/manifest"
)

var errNoSwitch = errors.New("the object has its own values for the annotations that make Flux leave it alone")

// owners maps the namespace and name of each GitTarget that holds an object to the expiry of its hold.
type owners map[string]time.Time

// ownersOf returns the owners whose holds have not expired. A malformed annotation names none.
func ownersOf(object manifest.Fields, now time.Time) owners {
	var all owners
	if err := json.Unmarshal([]byte(manifest.Get[string](object, "metadata", "annotations", v1alpha1.HeldByAnnotation)), &all); err != nil {
		return owners{}
	}
	current := owners{}
	for owner, until := range all {
		if until.After(now) {
			current[owner] = until
		}
	}
	return current
}

// annotations returns the annotations that name the owners, of which there has to be at least one.
func (o owners) annotations() manifest.Fields {
	// A map of times always encodes.
	text, _ := json.Marshal(o)
	latest := slices.MaxFunc(slices.Collect(maps.Values(o)), time.Time.Compare)
	return manifest.Fields{v1alpha1.HeldByAnnotation: string(text), v1alpha1.HoldUntilAnnotation: moment.Format(latest)}
}

// placing returns the changes to an object's annotations with which an owner holds the object until a time.
// If a person has told Flux to leave the object alone, held is false and the changes remove the owner's hold instead.
func placing(object manifest.Fields, owner string, until, now time.Time) (changes manifest.Fields, held bool, _ error) {
	all := ownersOf(object, now)
	if !all[owner].Before(until) {
		// A person may have removed the switch from this hold. Only a later change puts it back.
		return nil, true, nil
	}
	through, found := manifest.SwitchOfHold(object)
	if !found {
		if slices.ContainsFunc(manifest.FluxSwitches, func(s manifest.FluxSwitch) bool { return s.IsOn(object) }) {
			return releasing(object, owner, now), false, nil
		}
		free := slices.IndexFunc(manifest.FluxSwitches, func(s manifest.FluxSwitch) bool {
			return manifest.Get[manifest.Value](object, "metadata", "annotations", s.Key) == nil
		})
		if free < 0 {
			return nil, false, errNoSwitch
		}
		through = manifest.FluxSwitches[free]
	}
	all[owner] = until.UTC()
	wanted := all.annotations()
	wanted[through.Key], wanted[v1alpha1.HoldThroughAnnotation] = through.Value, through.Key
	return differing(object, wanted), true, nil
}

// releasing returns the changes to an object's annotations that end an owner's hold. The other owners keep theirs.
func releasing(object manifest.Fields, owner string, now time.Time) manifest.Fields {
	others := ownersOf(object, now)
	delete(others, owner)
	if len(others) > 0 {
		return differing(object, others.annotations())
	}
	wanted := manifest.Fields{}
	for _, key := range manifest.HoldAnnotations {
		wanted[key] = nil
	}
	if through, found := manifest.SwitchOfHold(object); found {
		wanted[through.Key] = nil
	}
	return differing(object, wanted)
}

// differing removes from wanted the annotations that an object has already. A nil value stands for a missing annotation.
func differing(object, wanted manifest.Fields) manifest.Fields {
	current := manifest.Get[manifest.Fields](object, "metadata", "annotations")
	maps.DeleteFunc(wanted, func(key string, value manifest.Value) bool { return manifest.Equal(current[key], value) })
	return wanted
}
