package folder

import (
	"cmp"
	"os"
	"path/filepath"

	gitconfig "github.com/go-git/go-git/v5/config"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke"
)

// DeclaredAppliers returns the Appliers for reading a folder without a cluster: those that the repository itself defines.
// If the documents of several clusters disagree on how the folder is applied, none is used, and the folder has a problem.
func DeclaredAppliers() Appliers { return Appliers{local: ofOneCluster} }

// AppliersOfCluster returns the Appliers for reading a folder as a cluster applies it. The arguments are the fields of those names.
func AppliersOfCluster(all []spoke.Applier, partial PartialLists) Appliers {
	// A command finds out only later whether one of them applies the folder.
	return Appliers{All: all, Partial: partial, ApplyFolder: len(all) > 0, local: unlistedOnly}
}

// InCheckout returns the Appliers with the remotes of the checkout that contains a local directory as their Repositories.
func (ap Appliers) InCheckout(dir string) Appliers {
	// Without the remotes, the appliers are told apart by their paths.
	at, err := git.Locate(dir)
	if err != nil {
		return ap
	}
	content, _ := os.ReadFile(filepath.Join(at.Top, ".git", "config"))
	config := gitconfig.NewConfig()
	_ = config.Unmarshal(content)
	ap.Repositories = nil
	for _, remote := range config.Remotes {
		ap.Repositories = append(ap.Repositories, remote.URLs...)
	}
	return ap
}

// ApplierReport says what a folder's Manifests know about the appliers.
type ApplierReport struct {
	appliers Appliers
	facts    map[string]applierFacts
}

// Appliers returns what is known about the appliers of the folder.
func (m Manifests) Appliers() ApplierReport {
	if ix := m.folder.Index; !ix.hasRecords {
		return ApplierReport{appliers: ix.appliers, facts: ix.selection.facts}
	}
	return ApplierReport{}
}

// WhyIncomparable says why the folder cannot be known to render an object as the object's applier does, or returns "".
func (r ApplierReport) WhyIncomparable(object *spoke.Object) string {
	name := spoke.ApplierOf(object)
	facts, known := r.facts[name]
	switch {
	case name == "":
		return ""
	case facts.role == roleUnreadable, !known && r.appliers.mayHide(name):
		return name + " applies it, and neither the cluster nor the repository shows for certain how"
	case facts.role == roleUnrenderable:
		return name + " applies it, and cannot be rendered because " + facts.why
	default:
		return ""
	}
}

// unrendered returns the cause for each applier of the folder that the index cannot render in full, by name.
func (ix *Index) unrendered() map[string]string {
	causes := map[string]string{}
	for name, facts := range ix.selection.facts {
		if facts.why != "" && facts.appliesFolder {
			causes[name] = facts.why
		}
	}
	for _, b := range ix.builds {
		if b.HasJsonnet() {
			causes[b.Applier.Name] = cmp.Or(causes[b.Applier.Name], "it evaluates Jsonnet")
		}
	}
	return causes
}
