package credscan

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"tideway.dev/tideway/spoke/manifest"
)

// fieldName returns what the value under a key of a map is called. In a pair such as an environment variable or a Helm
// parameter, another field gives the name. mapName is what the map itself is called.
func fieldName(mapName, key string, fields manifest.Fields) string {
	switch key {
	case "value", "default":
		for _, label := range []string{"name", "key", "path"} {
			if name, ok := fields[label].(string); ok {
				return name
			}
		}
		return mapName
	case "command", "args":
		return cmp.Or(clientOf(fields), key)
	case "secretKey":
		// Beside a Secret's name, this is usually the name of one of that Secret's keys.
		isSet := func(key string) bool { return fields[key] != nil && fields[key] != "" }
		if isSet("secretName") || isSet("remoteRef") || isSet("existingSecret") || isSet("name") && len(fields) == 2 {
			return "secret"
		}
	}
	// A map of passwords has the users for its keys, and a map of secrets has their purposes.
	switch {
	case mapName == "passwords":
		return mapName
	case mapName == "secrets" && classOf(key) < secretName && !isDescription(key) && manifest.Get[string](fields, key) != "":
		return "secret"
	default:
		return key
	}
}

// clients are the programs that take a password under a flag of one letter.
var clients = words(`curl mariadb mariadb-admin mariadb-dump mysql mysqladmin mysqldump redis-cli`)

// clientOf returns the program that a container or a probe runs, if that is one of the clients, and otherwise "".
func clientOf(fields manifest.Fields) string {
	for _, key := range []string{"command", "args"} {
		program, _ := manifest.At(manifest.Get[manifest.List](fields, key), 0).(string)
		if clients.Has(path.Base(program)) {
			return path.Base(program)
		}
	}
	return ""
}

// isClientPassword reports whether an argument holds a password, given the client that takes it and the flag before it.
func isClientPassword(client, flag, argument string) bool {
	before := strings.TrimSpace(client+" "+flag) + " "
	return slices.ContainsFunc(findInText(before+argument), func(s span) bool { return s.start >= len(before) })
}

// itemName returns what an item of a list is called. An argument that follows a flag is called by the flag.
func itemName(listName string, previous, item manifest.Value) string {
	flag, _ := previous.(string)
	argument, _ := item.(string)
	if !strings.HasPrefix(flag, "-") || strings.ContainsAny(flag, "= ") || strings.HasPrefix(argument, "-") {
		flag = ""
	}
	if clients.Has(listName) && isClientPassword(listName, flag, argument) {
		return "password"
	}
	return cmp.Or(flag, strings.TrimSuffix(listName, "s"))
}
