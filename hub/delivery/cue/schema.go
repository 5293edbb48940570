package cue

import (
	"path"
	"testing/fstest"
)

// schemaFile is the file that Tideway adds to a module's package, with the definitions that Timoni supplies.
const schemaFile = "tideway-schema.cue"

// suppliedDefinitions are the definitions that a module may use without declaring or importing them. None refers to another,
// because a module may declare any of them itself.
var suppliedDefinitions = []struct{ name, text string }{
	{"#Timoni", `{apiVersion: "v1alpha1", instance: {...}, apply: [string]: [...], ...}`},
	{"#HealthCheck", `{group!: string, kind?: string, #object: {...}, inProgress?: bool, failed?: bool, current!: bool, ...}`},
	{"#HealthCheckForCondition", `{
	group!: string
	kind?:  string
	conditionType:       *"Ready" | string
	failedConditionType: *"Stalled" | string
	#object: {...}

	// A status or a condition that names a generation counts only for that generation.
	let holding = [
		for condition in #object.status.conditions
		if condition.status == "True"
		let stale = [if condition.observedGeneration != _|_ if condition.observedGeneration != #object.metadata.generation {true}]
		if len(stale) == 0 {condition.type},
	]
	inProgress: #object.status.observedGeneration != #object.metadata.generation
	failed:     len([for name in holding if name == failedConditionType {name}]) > 0
	current:    len([for name in holding if name == conditionType {name}]) > 0
	...
}`},
}

// writeSchema adds schemaFile to the package. The file leaves out each definition that the package declares itself.
func (e *evaluation) writeSchema() {
	text := []byte("package " + e.pkg + "\n")
	for _, definition := range suppliedDefinitions {
		if !e.declared[definition.name] {
			text = append(text, definition.name+": "+definition.text+"\n"...)
		}
	}
	e.files.MapFS[path.Join(e.dir, schemaFile)] = &fstest.MapFile{Data: text}
}
