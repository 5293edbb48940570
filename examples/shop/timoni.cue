package main

import "tideway.dev/examples/shop/templates"

values: templates.#Values

timoni: {
	apiVersion: "v1alpha1"

	_shop: templates.#Shop & {
		config:    values
		name:      string @tag(name)
		namespace: string @tag(namespace)
		version:   string @tag(version, var=moduleVersion)
	}

	// Each step is ready before the next begins.
	apply: settings: [_shop.prices]
	apply: web: [_shop.deployment, _shop.service]
}
