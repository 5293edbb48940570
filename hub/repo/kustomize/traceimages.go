package kustomize

import (
	"slices"

	"sigs.k8s.io/kustomize/api/types"
)

// imageIndex finds the entries of one "images" list that match an image. The name in an entry is a regular expression,
// but nearly always one whose only special character is the dot.
type imageIndex struct {
	byName map[string][]int
	// dots holds, for each length of a name, the different sets of offsets at which names of that length have dots.
	dots map[int][][]int
	// others are the entries whose names have a tag or another special character. They count as matching every image.
	others []int
}

func newImageIndex(images []types.Image) imageIndex {
	index := imageIndex{byName: map[string][]int{}, dots: map[int][][]int{}}
	for i, image := range images {
		name := image.Name
		if !isPlainName(name) || parseImage(name).name != name {
			index.others = append(index.others, i)
			continue
		}
		index.byName[name] = append(index.byName[name], i)
		var offsets []int
		for offset := range len(name) {
			if name[offset] == '.' {
				offsets = append(offsets, offset)
			}
		}
		known := index.dots[len(name)]
		if !slices.ContainsFunc(known, func(other []int) bool { return slices.Equal(other, offsets) }) {
			index.dots[len(name)] = append(known, offsets)
		}
	}
	return index
}

// matching returns the entries, apart from the others, that may match an image.
func (index imageIndex) matching(image string) (entries []int) {
	for end := range len(image) + 1 {
		if end < len(image) && image[end] != ':' && image[end] != '@' {
			continue
		}
		for _, offsets := range index.dots[end] {
			name := []byte(image[:end])
			for _, offset := range offsets {
				name[offset] = '.'
			}
			entries = append(entries, index.byName[string(name)]...)
		}
	}
	return entries
}

// traceImages links the entries of a layer's "images" to the items that may have those images.
func (t *tracer) traceImages(l *layer) {
	images := l.safe.Images
	if len(images) == 0 {
		return
	}
	entries := make([]*entry, len(images))
	all := make([]int, len(images))
	for i, image := range images {
		all[i] = i
		entries[i] = t.newEntry(l, digestOf("image", asJSON(image)), func(k *types.Kustomization, _ *partFS) { k.Images = append(k.Images, image) })
		// An entry that matches no image has no effect that the shared entry lacks.
		entries[i].used = true
	}
	index := newImageIndex(images)
	// linkedTo holds the last item that each entry has been linked to.
	linkedTo := make([]*item, len(images))
	for _, it := range t.items[l.start:] {
		queue := slices.Clone(index.others)
		if it.anyImage || t.config.anyImage.has(it.kind) {
			queue = slices.Clone(all)
		}
		enqueue := func(image string) {
			if t.err == nil {
				matching := index.matching(image)
				t.countLinks(len(matching))
				queue = append(queue, matching...)
			}
		}
		for _, image := range it.allImages() {
			enqueue(image)
		}
		// An entry can give an image a name that another entry matches.
		for next := 0; next < len(queue) && t.err == nil; next++ {
			i := queue[next]
			if linkedTo[i] == it {
				continue
			}
			linkedTo[i] = it
			t.link(entries[i], it)
			if newName := images[i].NewName; newName != "" {
				it.images = append(it.images, newName)
				enqueue(newName)
			}
		}
	}
}

func (it *item) allImages() []string {
	if it.doc == nil {
		return it.images
	}
	return slices.Concat(it.doc.images, it.images)
}
