package folder

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// documentState is how the folder stands to an object.
type documentState int

const (
	// same needs no edit.
	same documentState = iota
	// missing has no description of it.
	missing
	// edited needs an edit to a document that someone has had a hand in.
	edited
	// outdated needs a file to be written from scratch: one that is just as Tideway writes it, or a secret one.
	outdated
	// unconverted cannot be told without the object in the version of its document.
	unconverted
)

// documentComparison is the result of looking an object up.
type documentComparison struct {
	documentState
	doc *indexedDocument
	// written is the document, unless it did not have to be parsed.
	written manifest.Fields
	manifest.Adaptation
}

// refusal returns an error that refuses one object. Any other error of a plan is a failure to read the repository.
func refusal(reason, format string, args ...any) error { return problem.New(reason, format, args...) }

func unsupported(cause error) error { return refusal(v1alpha1.UnsupportedContentReason, "%v", cause) }

// locate returns the description of an object, or nil if it is certain that there is none.
func (f Folder) locate(item *Item) (*indexedDocument, error) {
	if key, ok := f.Index.lookUp(item); ok {
		d, twins := f.Index.described(key)
		if twins != nil {
			return nil, unsupported(twins)
		}
		return d, nil
	}
	if p := f.Index.obscured(item.Identity()); p != nil {
		return nil, unsupported(fmt.Errorf("it may be described in %w", p))
	}
	return nil, nil
}

// rival returns an error if a description may just as well be that of another object.
func (f Folder) rival(d *indexedDocument, id manifest.Identity) error {
	if d.Identity == id {
		return nil
	}
	var rivals []manifest.Identity
	for _, item := range f.Live.CoveredBy(d.Identity) {
		if key, _ := f.Index.lookUp(item); key == d.Identity && item.Identity() != id {
			rivals = append(rivals, item.Identity())
		}
	}
	if len(rivals) == 0 {
		return nil
	}
	return unsupported(fmt.Errorf("%s may describe %s too: give it a namespace and a name without variables", d.FileLine, slices.MinFunc(rivals, manifest.Identity.Compare)))
}

func (f Folder) compare(item *Item) (c documentComparison, err error) {
	c.doc, err = f.locate(item)
	if err != nil {
		return c, err
	}
	if c.doc == nil && f.Index.generatorOf(item.Identity()) != nil {
		return c, nil
	}
	version, err := f.Style.version(item)
	switch d := c.doc; {
	case err != nil:
		return c, refusal(v1alpha1.ObjectsRefusedReason, "%v", err)
	case d == nil:
		c.documentState = missing
	case item.agrees == d.digest:
	case d.sealed:
		c.documentState, err = f.compareSealed(item, d, version)
	case d.build == nil && d.digest.String() == version:
		d.pristine = true
	case d.pristine:
		c.documentState = outdated
	default:
		err = f.compareContent(item, &c)
	}
	if err == nil && c.doc != nil && c.documentState != same {
		err = f.rival(c.doc, item.Identity())
	}
	if err == nil && c.doc != nil && c.documentState == same && c.Stuck == "" {
		item.agrees = c.doc.digest
	}
	return c, err
}

// compareSealed leaves a file that someone else has encrypted alone, until its object changes other than from Git.
func (f Folder) compareSealed(item *Item, d *indexedDocument, version string) (documentState, error) {
	switch {
	case item.Sensitive && d.seal == version:
		return same, nil
	case item.Sensitive && d.seal != "", f.isOwn(d, item.Type):
		return outdated, nil
	case item.Seen != spoke.Update || item.Object.FromGit():
		return same, nil
	case item.Sensitive:
		return outdated, nil
	default:
		return same, unsupported(fmt.Errorf("%s is encrypted, and its type is not: add that to the hub's --additional-sensitive-resources", d.FileLine))
	}
}

func (f Folder) compareContent(item *Item, c *documentComparison) error {
	d := c.doc
	var text []byte
	var err error
	c.written, text, err = f.read(d)
	if err != nil {
		return err
	}
	// In a mirror that nothing applies, ${x} is just what the cluster had.
	if d.marked && d.alone && d.build == nil && (!item.Object.Flux || !manifest.HasVariable(string(text))) {
		if canonical, _ := manifest.Marshal(c.written); bytes.Equal(text, append([]byte(manifest.Mark), canonical...)) {
			c.documentState = outdated
			return nil
		}
	}
	var converted bool
	c.Adaptation, converted, err = f.adapt(c.written, item, d.build)
	switch {
	case err != nil || !c.Changed:
	case !converted:
		c.documentState = unconverted
	case item.Sensitive && manifest.HoldsVariable(c.written):
		return refusal(v1alpha1.RenderDoesNotMatchLiveReason, "%s holds variables, which encrypting it would replace: change it in Git", d.FileLine)
	case item.Sensitive:
		c.documentState = outdated
	default:
		c.documentState = edited
	}
	return err
}

// read returns what a description says, which must not be changed, and its text if it is a plain document.
func (f Folder) read(d *indexedDocument) (manifest.Fields, []byte, error) {
	if d.rendered != nil {
		return d.rendered.Fields(), nil, nil
	}
	content, err := f.Index.reader.Read(f.Repo, git.File{Path: d.File, ID: f.Index.files[d.File].id})
	if err != nil {
		return nil, nil, err
	}
	if o, ok := content.Find(d.Identity); ok {
		return o.Fields, o.Text, nil
	}
	return nil, nil, misread(content, d)
}

// misread explains why a file lacks the document that a glance at it has found.
func misread(content *document.ManifestFile, d *indexedDocument) error {
	if len(content.Problems) > 0 {
		return unsupported(content.Problems[0])
	}
	return unsupported(fmt.Errorf("%s does not describe the object that its first lines name", d.FileLine))
}

// adapt brings a document in line with an object. If it has another version and the cluster has not been asked for
// that yet, the result is not converted, and can only show that there is no difference.
func (f Folder) adapt(written manifest.Fields, item *Item, b *kustomize.Build) (_ manifest.Adaptation, converted bool, _ error) {
	object, version := item.Object, manifest.Get[string](written, "apiVersion")
	conversion := item.Converted.Load()
	known := version == item.Type.APIVersion() || conversion != nil && conversion.APIVersion == version
	if known && version != item.Type.APIVersion() && conversion.Object != nil {
		object = conversion.Object
	}
	live, err := manifest.Parse(object.YAML)
	if err != nil {
		// The parser's words could quote a secret.
		return manifest.Adaptation{}, false, unsupported(errors.New("its manifest cannot be read back"))
	}
	b.UseBuildHashes(live, object.Namespace)
	if !known {
		live["apiVersion"] = version
	}
	return manifest.Adapt(written, live, object.Facts, f.Style.ignored(item)), known, nil
}

// stuck returns the refusal for a field that is left as it is because of its variable, or nil.
func (c documentComparison) stuck() error {
	if c.Stuck == "" {
		return nil
	}
	return refusal(v1alpha1.RenderDoesNotMatchLiveReason, "in %s, the field with %s cannot give the cluster's value, and is left as it is", c.doc.FileLine, c.Stuck)
}
