package manifest

import (
	"cmp"
	"strings"
)

// imageReference is the name of a container image in its three parts. The tag and the digest may be empty.
type imageReference struct{ name, tag, digest string }

func parseImage(value Value) imageReference {
	text, _ := value.(string)
	var image imageReference
	image.name, image.digest, _ = strings.Cut(text, "@")
	if colon := strings.LastIndex(image.name, ":"); colon > strings.LastIndex(image.name, "/") {
		image.name, image.tag = image.name[:colon], image.name[colon+1:]
	}
	return image
}

func (r imageReference) String() string {
	text := r.name
	if r.tag != "" {
		text += ":" + r.tag
	}
	if r.digest != "" {
		text += "@" + r.digest
	}
	return text
}

// shortName returns the name without the parts that a container runtime assumes for Docker Hub.
func (r imageReference) shortName() string {
	return strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(r.name, "index."), "docker.io/"), "library/")
}

// mergeImage is Merge for the name of an image. A new tag leaves the document's registry and repository as they are,
// because a webhook may rewrite those on the cluster.
func mergeImage(written, before, after Value) Value {
	writtenImage, beforeImage, afterImage := parseImage(written), parseImage(before), parseImage(after)
	lastPart := func(image imageReference) string { return image.name[strings.LastIndex(image.name, "/")+1:] }
	isMirrored := writtenImage.name != "" && beforeImage.name == afterImage.name && lastPart(writtenImage) == lastPart(afterImage)
	if !isMirrored {
		return after
	}
	afterImage.name = writtenImage.name
	return afterImage.String()
}

// DropPins removes from a live object the digests that an admission webhook may have added to the tags of its images.
// An image keeps its digest if the document pins that image itself, or if nothing but the digest says which version runs.
// DropPins reports whether it has changed the object.
func DropPins(document, live Fields) bool {
	var dropped, documentPins bool
	var newImages []Fields
	eachImage("", document, live, func(written Value, holder Fields) {
		writtenImage, image := parseImage(written), parseImage(holder["image"])
		documentPins = documentPins || writtenImage.digest != ""
		isSameRepository := writtenImage.shortName() == image.shortName()
		switch {
		case image.digest == "", writtenImage.digest != "", ValueHasVariable(written):
			return
		case written == nil:
			newImages = append(newImages, holder)
			return
		case isSameRepository && writtenImage.tag == "" && cmp.Or(image.tag, "latest") == "latest":
			image = writtenImage
		case image.tag == "":
			return
		case isSameRepository:
			image.name = writtenImage.name
		}
		image.digest = ""
		holder["image"] = image.String()
		dropped = true
	})
	// The digest of a new container is a webhook's if the digests of the other containers are.
	for _, holder := range newImages {
		if image := parseImage(holder["image"]); dropped && !documentPins && image.tag != "" {
			image.digest = ""
			holder["image"] = image.String()
		}
	}
	return dropped
}

// eachImage calls visit for each map in live that has a string called "image", with the document's value for that string or nil.
func eachImage(field string, written, live Value, visit func(written Value, holder Fields)) {
	switch live := live.(type) {
	case Fields:
		writtenFields, _ := written.(Fields)
		if _, isText := live["image"].(string); isText {
			visit(writtenFields["image"], live)
		}
		for key, value := range live {
			// The data of a ConfigMap and the values of a chart reach a webhook only through another object.
			if key != "data" && key != "values" && key != "annotations" {
				eachImage(key, writtenFields[key], value, visit)
			}
		}
	case List:
		writtenList, _ := written.(List)
		for j, i := range Align(field, writtenList, live) {
			eachImage("", At(writtenList, i), live[j], visit)
		}
	}
}
