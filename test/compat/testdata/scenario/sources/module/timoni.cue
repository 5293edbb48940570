package main

values: {
	color: string | *"blue"
	// A test turns this off, to see that an upgrade prunes.
	legacy:    bool | *true
	password?: string
	image?:    string
}

_name: string @tag(name)

timoni: apply: settings: [
	{apiVersion: "v1", kind: "ConfigMap", metadata: name: _name, data: color: values.color},
	if values.legacy {
		{apiVersion: "v1", kind: "ConfigMap", metadata: name: "\(_name)-legacy", data: color: values.color}
	},
	if values.password != _|_ {
		{apiVersion: "v1", kind: "Secret", metadata: name: _name, stringData: password: values.password}
	},
]

if values.image != _|_ {
	timoni: apply: workload: [{
		apiVersion: "apps/v1"
		kind:       "Deployment"
		metadata: name: _name
		spec: selector: matchLabels: app: _name
		spec: template: metadata: labels: app: _name
		spec: template: spec: containers: [{name: "app", image: values.image}]
	}]
}
