package kustomize

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

type label struct{ key, value string }

// possibleLabels holds every label that an object may have. The tracer never removes a label.
type possibleLabels struct {
	known []label
	// unknown is true if the object may have any other label as well.
	unknown bool
}

// labelsOf returns the labels in a document.
func labelsOf(node *yaml.RNode) (found possibleLabels) {
	for _, key := range []string{"metadata", "labels"} {
		field := node.Field(key)
		if field == nil {
			return found
		}
		node = field.Value
		if node.YNode().Kind != yaml.MappingNode {
			return possibleLabels{unknown: true}
		}
	}
	for pair := range slices.Chunk(node.Content(), 2) {
		// Kustomize can change the spelling of a scalar that is not a string, such as 1.10.
		found.unknown = found.unknown || pair[0].ShortTag() != yaml.NodeTagString || pair[1].ShortTag() != yaml.NodeTagString
		found.known = append(found.known, label{key: pair[0].Value, value: pair[1].Value})
	}
	return found
}

func (p *possibleLabels) add(other possibleLabels) {
	p.known = append(p.known, other.known...)
	p.unknown = p.unknown || other.unknown
}

// requiredLabel is a label that a selector demands. Without values, it may have any value.
type requiredLabel struct {
	key    string
	values []string
}

// requiredLabels returns the labels without which a label selector selects no object.
// An invalid selector demands none, so that kustomize gets to reject it.
func requiredLabels(selector string) (required []requiredLabel) {
	if selector == "" {
		return nil
	}
	// Kustomize has its own copy of the parser.
	if _, err := yaml.NewMapRNode(nil).MatchesLabelSelector(selector); err != nil {
		return nil
	}
	requirements, _ := labels.ParseToRequirements(selector)
	for _, r := range requirements {
		if slices.Contains([]selection.Operator{selection.Equals, selection.DoubleEquals, selection.In, selection.Exists}, r.Operator()) {
			required = append(required, requiredLabel{key: r.Key(), values: r.ValuesUnsorted()})
		}
	}
	return required
}

func (p *possibleLabels) mayHaveAll(required []requiredLabel) bool {
	lacks := func(r requiredLabel) bool {
		return !slices.ContainsFunc(p.known, func(l label) bool {
			return l.key == r.key && (len(r.values) == 0 || slices.Contains(r.values, l.value))
		})
	}
	return p.unknown || !slices.ContainsFunc(required, lacks)
}

// mayHoldLabel reports whether a field can be or contain one of the object's own labels.
func mayHoldLabel(field []string) bool {
	if len(field) == 0 || !strings.Contains(field[0], "metadata") {
		return false
	}
	return len(field) == 1 || !slices.Contains([]string{"name", "namespace", "annotations"}, field[1])
}

// traceLabels gives the items of a layer the labels of the layer's kustomization.
func (t *tracer) traceLabels(l *layer) {
	var added possibleLabels
	for _, entry := range l.safe.Labels {
		for key, value := range entry.Pairs {
			added.known = append(added.known, label{key: key, value: value})
		}
	}
	if len(added.known) == 0 {
		return
	}
	items := t.items[l.start:]
	t.countLinks(len(items) * len(added.known))
	if t.err != nil {
		return
	}
	for _, it := range items {
		it.labels.add(added)
	}
}
