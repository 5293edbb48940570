package policy

import "tideway.dev/tideway/spoke"

// AdmittedNamespaces returns the namespaces in which a target's rules could select ordinary types, whether or not they do.
// A namespace whose labels would decide, and are not known, is left out.
func (a Access) AdmittedNamespaces(facts RuleContext) spoke.Scope {
	admitted := exactly(spoke.Only(a.tenant.Name))
	if matcher := facts.Target.Spec.AllowedSourceNamespaces; matcher != nil {
		admitted = matching(matcher, facts.Namespaces)
	}
	granted, _ := a.grantedNamespaces(facts.Namespaces)
	return admitted.intersection(granted).known
}
