package fleet

declared: {
	kind: "ModuleRelease"
	metadata: name: "declared"
	spec: module: {url: "oci://registry.test/app", version: "1.0.0", insecure: true}
	spec: values: legacy: false
}
