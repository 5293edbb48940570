package kustomize

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

// randomBuild writes a random tree of kustomizations. It takes its names from small pools, so that objects refer to each other,
// share names across namespaces and layers, and now and then collide.
type randomBuild struct {
	*rand.Rand
	files fileContents
	bases []randomBase
	// serial makes the names of files and variables unique.
	serial int
}

type randomBase struct {
	dir     string
	objects []randomObject
}

// randomObject is an object with the name and the namespace that it is written with.
type randomObject struct{ apiVersion, kind, name, namespace string }

// randomKinds holds the fields of each kind. $NAME and $NAMESPACE are picked anew wherever they occur.
var randomKinds = []struct{ apiVersion, kind, fields string }{
	{"apps/v1", "Deployment", `spec:
  template:
    spec:
      serviceAccountName: $NAME
      volumes: null
      containers:
      - {name: main, image: "reg.io/$NAME:1", envFrom: [{configMapRef: {name: $NAME}}], env: [{name: A, value: $(VAR1)}]}`},
	{"apps/v1", "StatefulSet", "spec: {serviceName: $NAME, template: {spec: {containers: [{name: main, image: reg-io/$NAME}], " +
		"volumes: [{name: v, secret: {secretName: $NAME}}, {name: w, persistentVolumeClaim: {claimName: $NAME}}]}}}"},
	{"v1", "ConfigMap", "data:\n  key: $NAME\n  text: |+\n    on\n"},
	{"v1", "Secret", "stringData: {key: $NAME}"},
	{"v1", "Service", "spec: {selector: {app: $NAME}}"},
	{"v1", "ServiceAccount", "imagePullSecrets: [{name: $NAME}]"},
	{"v1", "PersistentVolumeClaim", "spec: {storageClassName: $NAME}"},
	{"storage.k8s.io/v1", "StorageClass", "parameters: {secretName: $NAME}"},
	{"autoscaling/v1", "HorizontalPodAutoscaler", "spec: {scaleTargetRef: {name: $NAME}}"},
	{"networking.k8s.io/v1", "Ingress", "spec: {defaultBackend: {service: {name: $NAME}}, tls: [{secretName: $NAME}]}"},
	{"rbac.authorization.k8s.io/v1", "Role", "rules: [{resourceNames: [$NAME]}]"},
	{"rbac.authorization.k8s.io/v1", "RoleBinding", "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: $NAME}\n" +
		"subjects: [{kind: ServiceAccount, name: $NAME, namespace: $NAMESPACE}, {kind: ServiceAccount, name: $NAME}]"},
	{"rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "subjects: [{kind: ServiceAccount, name: $NAME, namespace: $NAMESPACE}]"},
	{"admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "webhooks: [{clientConfig: {service: {name: $NAME, namespace: $NAMESPACE}}}]"},
	{"example.com/v1", "Route", "spec: {backend: $NAME, runner: reg.io/$NAME, steps: [{name: a, x: 1}, {name: b}]}"},
}

// randomPatches are entries of a kustomization for one object. $OBJECT is its header, and $TARGET selects it.
var randomPatches = []struct{ key, entry string }{
	{"patches", `{patch: '{$OBJECT, note: $NAME}'}`},
	{"patchesStrategicMerge", `'{$OBJECT, note: $NAME}'`},
	{"patches", `{target: $TARGET, patch: '{$OBJECT, $patch: delete}'}`},
	{"patches", `{target: $TARGET, options: {allowNameChange: true}, patch: '{kind: Any, metadata: {name: $NAME}}'}`},
	{"patches", `{target: $TARGET, patch: '[{"op": "replace", "path": "/metadata/name", "value": "$NAME"}]'}`},
	{"patches", `{target: $TARGET, patch: '[{"op": "add", "path": "/metadata/annotations", "value": {"a": "b"}}]'}`},
	{"patchesJson6902", `{target: $TARGET, patch: '[{"op": "add", "path": "/metadata/namespace", "value": "$NAMESPACE"}]'}`},
	{"patches", `{target: {kind: Route}, patch: '{kind: Route, metadata: {name: x}, spec: {steps: [{name: b, x: 2}]}}'}`},
	{"patches", `{target: {kind: Deployment, name: "[a-c].*"}, patch: '{kind: Deployment, metadata: {name: x}, spec: {template: {spec: ` +
		`{imagePullSecrets: [{name: $NAME}], containers: [{name: extra, image: reg.io/$NAME}]}}}}'}`},
	{"patches", `{target: {labelSelector: team=x}, patch: '[{"op": "copy", "from": "/metadata/name", "path": "/note"}]'}`},
	{"images", `{name: reg.io/$NAME, newTag: v2}`},
	{"images", `{name: reg.io/$NAME, newName: reg.io/$NAME}`},
	{"images", `{name: "reg.io/(a|b)", tagSuffix: -x}`},
	{"replacements", `{source: $TARGET, targets: [{select: {kind: Deployment}, fieldPaths: [spec.template.spec.serviceAccountName]}]}`},
	{"replacements", `{source: {kind: ConfigMap, name: $CONFIG, fieldPath: data.key}, targets: [{select: {kind: StatefulSet}, ` +
		`fieldPaths: [spec.serviceName, spec.template.spec.containers.0.image]}]}`},
	{"replacements", `{source: {kind: ConfigMap, name: $CONFIG, fieldPath: data.key}, targets: [{select: $TARGET}]}`},
	{"replicas", `{name: $WORKLOAD, count: 3}`},
	{"configMapGenerator", `{name: $CONFIG, behavior: merge, literals: [more=$NAME]}`},
	{"vars", `{name: VAR$SERIAL, objref: {apiVersion: v1, kind: ConfigMap, name: $CONFIG}, fieldref: {fieldPath: data.key}}`},
	{"labels", `{pairs: {team: x}, includeSelectors: true}`},
	{"labels", `{pairs: {app: $NAME}}`},
	{"patches", `{target: {labelSelector: app=$NAME}, patch: '{kind: Any, metadata: {name: x, labels: {team: x, app: $NAME}}}'}`},
	{"patches", `{target: {labelSelector: "app in ($NAME, $NAME), team"}, patch: '{kind: Any, metadata: {name: x}, note: $NAME}'}`},
	{"patches", `{target: {labelSelector: app!=$NAME}, patch: '{kind: Any, metadata: {name: x}, note: $NAME}'}`},
	{"patches", `{target: $TARGET, patch: '[{"op": "add", "path": "/metadata/labels", "value": {"app": "$NAME"}}]'}`},
	{"replacements", `{source: $TARGET, targets: [{select: {labelSelector: app=$NAME}, fieldPaths: [metadata.labels.team], options: {create: true}}]}`},
	{"transformers", `'{apiVersion: builtin, kind: NamespaceTransformer, metadata: {name: t$SERIAL, namespace: $NAMESPACE}}'`},
	{"transformers", `'{apiVersion: builtin, kind: PrefixTransformer, metadata: {name: t$SERIAL}, prefix: t-, fieldSpecs: [{kind: Secret, path: metadata/name}]}'`},
	{"transformers", `'{apiVersion: builtin, kind: NamespaceTransformer, metadata: {name: t$SERIAL, namespace: $NAMESPACE}, unsetOnly: true}'`},
	{"transformers", `'{apiVersion: builtin, kind: PatchTransformer, metadata: {name: t$SERIAL}, patch: "{$OBJECT, note: x}"}'`},
	{"generators", `'{apiVersion: builtin, kind: SecretGenerator, metadata: {name: $NAME, namespace: $NAMESPACE}, literals: [k=v]}'`},
	{"configurations", `../config.yaml`},
}

func newRandomBuild(seed uint64) *randomBuild {
	r := &randomBuild{Rand: rand.New(rand.NewPCG(seed, 0)), files: fileContents{ //nolint:gosec // The test has to be repeatable.
		"config.yaml": "nameReference: [{kind: Service, fieldSpecs: [{kind: Route, path: spec/backend}]}]\nimages: [{kind: Route, path: spec/runner}]",
		"schema.json": `{"definitions": {"r": {"x-kubernetes-group-version-kind": [{"group": "example.com", "version": "v1", "kind": "Route"}],
"properties": {"spec": {"properties": {"steps": {"type": "array", "items": {}, "x-kubernetes-patch-merge-key": "name", "x-kubernetes-patch-strategy": "merge"}}}}}}}`,
	}}
	if seed%4 == 3 {
		r.writeOverlays()
	} else {
		r.writeLayer("app", 0, false, nil)
	}
	return r
}

// writeOverlays writes a root that includes one base through several overlays, most of which differ only in their affixes.
func (r *randomBuild) writeOverlays() {
	objects := r.writeLayer("shared", 2, false, nil)
	var overlays []string
	for range 4 + r.IntN(3) {
		dir := r.unique("overlay")
		lists := map[string][]string{"resources": {"../shared"}}
		// The objects of this file refer to those of the base, which they have not been renamed with.
		if r.oneIn(3) {
			r.files[dir+"/own.yaml"], _ = r.documents(objects)
			lists["resources"] = append(lists["resources"], "own.yaml")
		}
		if r.oneIn(3) {
			r.addPatch(lists, objects)
		}
		settings := pick(r, "namePrefix: #-", "namePrefix: #-", "namePrefix: #-", "namePrefix: #-\nnameSuffix: -s", "namePrefix: p-\nnameSuffix: -#",
			"namePrefix: #-\nnamespace: east")
		r.writeKustomization(dir, strings.ReplaceAll(settings, "#", dir)+"\n", lists)
		if r.oneIn(4) {
			outer := r.unique("outer")
			r.writeKustomization(outer, pick(r, "namePrefix: p-\n", "nameSuffix: -s\n"), map[string][]string{"resources": {"../" + dir}})
			dir = outer
		}
		overlays = append(overlays, "../"+dir)
	}
	r.writeKustomization("app", pick(r, "", "namespace: west\n", "namePrefix: p-\n"), map[string][]string{"resources": overlays})
}

func (r *randomBuild) writeKustomization(dir, text string, lists map[string][]string) {
	for _, key := range slices.Sorted(maps.Keys(lists)) {
		text += key + ":\n- " + strings.Join(lists[key], "\n- ") + "\n"
	}
	r.files[dir+"/kustomization.yaml"] = text
}

func pick[T any](r *randomBuild, values ...T) T { return values[r.IntN(len(values))] }

func (r *randomBuild) oneIn(n int) bool { return r.IntN(n) == 0 }

func (r *randomBuild) name() string { return pick(r, "a", "b", "c", "d", "e", "p-a", "a-s") }

func (r *randomBuild) namespace() string { return pick(r, "default", "east", "west") }

func (r *randomBuild) unique(prefix string) string {
	r.serial++
	return fmt.Sprint(prefix, r.serial)
}

func (r *randomBuild) expand(text string) string {
	for strings.Contains(text, "$NAMESPACE") {
		text = strings.Replace(text, "$NAMESPACE", r.namespace(), 1)
	}
	for strings.Contains(text, "$NAME") {
		text = strings.Replace(text, "$NAME", r.name(), 1)
	}
	return text
}

// newObject returns an object whose kind and name none of the others has, except now and then.
func (r *randomBuild) newObject(others []randomObject, kinds ...int) (randomObject, string) {
	for {
		kind := randomKinds[pick(r, kinds...)]
		o := randomObject{apiVersion: kind.apiVersion, kind: kind.kind, name: r.name()}
		if r.oneIn(3) {
			o.namespace = r.namespace()
		}
		if r.oneIn(40) || !slices.ContainsFunc(others, func(other randomObject) bool { return other.kind == o.kind && other.name == o.name }) {
			return o, r.expand(kind.fields)
		}
	}
}

func (o randomObject) header() string {
	namespace := ""
	if o.namespace != "" {
		namespace = ", namespace: " + o.namespace
	}
	return fmt.Sprintf("apiVersion: %s, kind: %s, metadata: {name: %s%s}", o.apiVersion, o.kind, o.name, namespace)
}

// writeLayer writes a kustomization with the layers below it. It returns the objects before it, followed by its own.
func (r *randomBuild) writeLayer(dir string, depth int, isComponent bool, objects []randomObject) []randomObject {
	lists := map[string][]string{}
	text := ""
	for range r.IntN(3 - depth) {
		if len(r.bases) > 0 && r.oneIn(3) {
			// The base is used a second time, under other names.
			base, again := pick(r, r.bases...), r.unique("again")
			r.files[again+"/kustomization.yaml"] = fmt.Sprintf("{resources: [../%s], namespace: %s, nameSuffix: -%s}", base.dir, again, again)
			lists["resources"] = append(lists["resources"], "../"+again)
			continue
		}
		base := randomBase{dir: r.unique("base")}
		base.objects = r.writeLayer(base.dir, depth+1, false, nil)
		r.bases = append(r.bases, base)
		lists["resources"] = append(lists["resources"], "../"+base.dir)
		objects = append(objects, base.objects...)
	}
	for range 1 + r.IntN(2) {
		file := r.unique("objects") + ".yaml"
		lists["resources"] = append(lists["resources"], file)
		r.files[dir+"/"+file], objects = r.documents(objects)
	}
	if r.oneIn(2) {
		o, _ := r.newObject(objects, 2, 3)
		objects = append(objects, o)
		env := r.unique("data") + ".env"
		r.files[dir+"/"+env] = "key=" + r.name() + "\n"
		lists[map[string]string{"ConfigMap": "configMapGenerator", "Secret": "secretGenerator"}[o.kind]] = []string{
			fmt.Sprintf("{name: %s, namespace: %q, envs: [%s], options: {disableNameSuffixHash: %t}}", o.name, o.namespace, env, r.oneIn(3)),
		}
	}
	if depth < 2 && r.oneIn(3) {
		component := r.unique("component")
		lists["components"] = []string{"../" + component}
		objects = r.writeLayer(component, 2, true, objects)
	}
	for range r.IntN(5) {
		r.addPatch(lists, objects)
	}
	var settings strings.Builder
	for _, setting := range []struct {
		oneIn int
		text  string
	}{{3, "namespace: $NAMESPACE"}, {3, "namePrefix: p-"}, {5, "nameSuffix: -s"}, {25, "openapi: {path: ../schema.json}"}, {8, "buildMetadata: [originAnnotations]"}} {
		if r.oneIn(setting.oneIn) {
			fmt.Fprintln(&settings, r.expand(setting.text))
		}
	}
	text += settings.String()
	if isComponent {
		text += "kind: Component\n"
	}
	r.writeKustomization(dir, text, lists)
	return objects
}

// documents returns a file with a few new objects, either as documents or as a List. It adds the objects to others.
func (r *randomBuild) documents(others []randomObject) (string, []randomObject) {
	var docs []string
	for range 1 + r.IntN(5) {
		o, fields := r.newObject(others, 0, 0, 2, 5, r.IntN(len(randomKinds)), r.IntN(len(randomKinds)), r.IntN(len(randomKinds)))
		others = append(others, o)
		header := o.header()
		if r.oneIn(2) {
			header = strings.TrimSuffix(header, "}") + r.expand(", labels: {app: $NAME}}")
		}
		docs = append(docs, strings.Replace(header, ", ", "\n", 2)+"\n"+fields+"\n")
	}
	if !r.oneIn(6) {
		return strings.Join(docs, "---\n"), others
	}
	var items strings.Builder
	for _, doc := range docs {
		fmt.Fprintln(&items, "-", strings.ReplaceAll(strings.TrimSpace(doc), "\n", "\n  "))
	}
	return "apiVersion: v1\nkind: List\nitems:\n" + items.String(), others
}

func (r *randomBuild) addPatch(lists map[string][]string, objects []randomObject) {
	patch, o := pick(r, randomPatches...), pick(r, objects...)
	entry := patch.entry
	for variable, kind := range map[string]string{"$CONFIG": "ConfigMap", "$WORKLOAD": "Deployment"} {
		i := slices.IndexFunc(objects, func(o randomObject) bool { return o.kind == kind })
		if i < 0 && strings.Contains(entry, variable) {
			return
		}
		entry = strings.ReplaceAll(entry, variable, objects[max(i, 0)].name)
	}
	target := fmt.Sprintf("{kind: %s, name: %s}", o.kind, o.name)
	entry = strings.NewReplacer("$OBJECT", o.header(), "$TARGET", target, "$SERIAL", r.unique("")).Replace(entry)
	lists[patch.key] = append(lists[patch.key], r.expand(entry))
}

// mutate replaces one name in one of the files. A few builds have no name that it can replace.
func (r *randomBuild) mutate() {
	for range 10_000 {
		file := pick(r, slices.Sorted(maps.Keys(r.files))...)
		separator := pick(r, ": ", "=", "/")
		pieces := strings.SplitAfter(r.files[file], separator)
		i := r.IntN(len(pieces))
		if piece := pieces[i]; i > 0 && len(piece) > 1 && strings.ContainsAny(piece[:1], "abcde") && strings.ContainsAny(piece[1:2], ",}\n:") {
			pieces[i] = r.name() + piece[1:]
			r.files[file] = strings.Join(pieces, "")
			return
		}
	}
}
