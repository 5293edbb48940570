package folder

import "tideway.dev/tideway/spoke/manifest"

// dropIncidental takes out of an object's fields what reaches the cluster without anyone meaning it for the document: the digests
// that a webhook pins and, in an adopted folder, the timestamps of restarts. It reports whether there was anything of that kind.
func (f Folder) dropIncidental(written, live manifest.Fields) bool {
	droppedPins := manifest.DropPins(written, live)
	droppedRestarts := !f.KeepsRecords && manifest.DropRestarts(written, live)
	return droppedPins || droppedRestarts
}

// hasIncidental reports whether replacing a document with its object would add something that dropIncidental keeps out of
// an adopted folder.
func (f Folder) hasIncidental(written manifest.Fields, live *LiveObject) bool {
	if f.KeepsRecords {
		return false
	}
	fields, err := manifest.Parse(live.Object.YAML.Bytes())
	if err != nil {
		return false
	}
	// Dropping a timestamp that the document has would restart the object too.
	for _, pointer := range live.restartMarks {
		if manifest.LookUp(written, pointer) != nil {
			return true
		}
	}
	return f.dropIncidental(written, fields)
}

// restartMarks returns the value for LiveObject.restartMarks.
func (f Folder) restartMarks(live *LiveObject) []string {
	if f.KeepsRecords || !live.Object.HasRestartMark {
		return nil
	}
	return manifest.RestartPointers(live.Type.GroupKind())
}
