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

	// The objects of each step must be ready before the next step is applied.
	apply: settings: [_shop.prices]
	apply: web: [_shop.deployment, _shop.service]
}
