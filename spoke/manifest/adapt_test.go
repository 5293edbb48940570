package manifest

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAdapt(t *testing.T) {
	const (
		deployment = "apiVersion: apps/v1\nkind: Deployment\n"
		service    = "apiVersion: v1\nkind: Service\n"
		widget     = "apiVersion: example.com/v1\nkind: Widget\n"
	)
	containers := func(list string) string { return "spec: {template: {spec: {containers: " + list + "}}}" }
	for _, c := range []struct {
		why, kind, written, live string
		// want is empty if the document stays as it is.
		want    string
		ignored []string
	}{
		{
			why: "server fields in an exported document are no difference", kind: service,
			written: "metadata: {uid: x, finalizers: [service.kubernetes.io/x]}\nspec: {clusterIP: 10.0.0.1, type: NodePort, ports: [{port: 80, nodePort: 30001}]}\nstatus: {}",
			live:    "spec: {clusterIP: 10.0.0.2, type: NodePort, ports: [{port: 80, targetPort: 80, nodePort: 30002}]}",
		},
		{
			why: "the defaults of a request for devices are no difference", kind: "apiVersion: resource.k8s.io/v1\nkind: ResourceClaimTemplate\n",
			written: "spec: {spec: {devices: {requests: [{name: a, exactly: {deviceClassName: b}}]}}}",
			live:    "spec: {metadata: {}, spec: {devices: {requests: [{name: a, exactly: {deviceClassName: b, allocationMode: ExactCount, count: 1}}]}}}",
		},
		{
			why: "the defaults of a mutating policy are no difference", kind: "apiVersion: admissionregistration.k8s.io/v1\nkind: MutatingAdmissionPolicy\n",
			written: "spec: {matchConstraints: {resourceRules: [{resources: [pods]}]}}",
			live:    "spec: {matchConstraints: {matchPolicy: Equivalent, namespaceSelector: {}, objectSelector: {}, resourceRules: [{resources: [pods], scope: '*'}]}}",
		},
		{
			why: "a node port is removed together with the type NodePort", kind: service,
			written: "spec: {type: NodePort, ports: [{port: 80, nodePort: 30001}]}", live: "spec: {type: ClusterIP, ports: [{port: 80}]}",
			want: "spec: {type: ClusterIP, ports: [{port: 80}]}",
		},
		{
			why: "a written default follows the field that it depends on", kind: service,
			written: "spec: {ports: [{port: 80, targetPort: 80}]}", live: "spec: {ports: [{port: 81, targetPort: 81}]}",
			want: "spec: {ports: [{port: 81, targetPort: 81}]}",
		},
		{
			why: "other spellings stay beside a change", kind: deployment,
			written: containers("[{name: a, args: [], resources: {limits: {cpu: 0.5, memory: 1024Mi}}}]"),
			live:    containers("[{name: a, resources: {limits: {cpu: 500m, memory: 2Gi}}}]"),
			want:    containers("[{name: a, args: [], resources: {limits: {cpu: 0.5, memory: 2Gi}}}]"),
		},
		{
			why: "a plain string is not compared as a quantity", kind: deployment,
			written: containers("[{name: a, args: ['0.5']}]"),
			live:    containers("[{name: a, args: [500m]}]"),
			want:    containers("[{name: a, args: [500m]}]"),
		},
		{
			why: "a removed map goes as a whole", kind: deployment,
			written: containers("[{name: a, livenessProbe: {periodSeconds: 5, grpc: {port: 1}}}]"),
			live:    containers("[{name: a}]"),
			want:    containers("[{name: a}]"),
		},
		{
			why: "a variable keeps its item when another comes before it", kind: deployment,
			written: containers("[{name: a, args: ['--region=${r}']}]"), live: containers("[{name: a, args: [-v, --region=eu]}]"),
			want: containers("[{name: a, args: [-v, '--region=${r}']}]"),
		},
		{
			why: "a variable that is still there on the cluster is plain text", kind: widget,
			written: "run: cd ${HOME}", live: "run: ls ${HOME}", want: "run: ls ${HOME}",
		},
		{why: "a variable beside its own escape", kind: widget, written: "run: ${PW} $${PW}", live: "run: hunter2 ${PW}"},
		{
			why: "a renamed item does not give its variable's value away", kind: deployment,
			written: containers("[{name: a, env: [{name: PW, value: '${PW}'}]}]"),
			live:    containers("[{name: a, env: [{name: PASS, value: hunter2}]}]"),
		},
		{
			why:  "a moved item does not give its variable's value away",
			kind: widget, written: "args: ['--pw=${PW}', -v]", live: "args: [-v, --password=hunter2]",
		},
		{why: "an escaped variable matches its unescaped text", kind: widget, written: "run: cd $${HOME}", live: "run: cd ${HOME}"},
		{
			why:  "ignored fields are neither written nor removed",
			kind: widget, ignored: []string{"/a", "/b", "/metadata/annotations/c", "/l/1"},
			written: "metadata: {annotations: {c: x, d: x}}\na: 1\nl: [1]", live: "a: 2\nb: 2\nl: [1, 2]",
			want: "metadata: {annotations: {c: x}}\na: 1\nl: [1]",
		},
		{
			why: "an autoscaler governs the count", kind: deployment, written: "spec: {replicas: 2}",
			live: "metadata: {managedFields: [{manager: keda, subresource: scale, fieldsV1: {f:spec: {f:replicas: {}}}}]}\nspec: {replicas: 7}",
		},
		{
			why: "fields that admission has added are not copied", kind: widget, written: "spec: {l: [{name: a, v: 1}]}",
			live: `metadata: {labels: {injected: x}, managedFields: [{apiVersion: example.com/v1, fieldsV1: {f:spec: {f:l: {'k:{"name":"a"}': {f:name: {}, f:v: {}}}}}}]}` +
				"\nspec: {injected: 1, l: [{name: a, v: 2, injected: 1}]}",
			want: "spec: {l: [{name: a, v: 2}]}",
		},
		{
			why: "Flux's labels are not the author's", kind: widget, written: "a: 1",
			live: "metadata: {labels: {kustomize.toolkit.fluxcd.io/name: a, kustomize.toolkit.fluxcd.io/namespace: b}}\na: 1",
		},
		{
			why:  "an empty value of a custom type counts",
			kind: widget, written: "a: {}\nb: false\nc: 1", live: "c: 1\nd: []", want: "c: 1\nd: []",
		},
	} {
		t.Run(c.why, func(t *testing.T) {
			parse := func(text string) Fields {
				fields, err := Parse([]byte(c.kind + text))
				require.NoError(t, err)
				if fields["metadata"] == nil {
					fields["metadata"] = Fields{}
				}
				Get[Fields](fields, "metadata")["name"] = "a"
				return fields
			}
			written, live, want := parse(c.written), parse(c.live), parse(c.written)
			if c.want != "" {
				want = parse(c.want)
			}
			facts, _ := Sanitize(live, nil, nil)
			adapted := Adapt(written, live, facts, c.ignored)
			require.Equal(t, want, adapted.Document)
			require.Equal(t, c.want != "", adapted.Changed)
			require.Equal(t, parse(c.written), written)
		})
	}
}
