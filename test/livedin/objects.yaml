# The webhook changes this Deployment.
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: injected, labels: {sidecar: inject}}
spec:
  selector: {matchLabels: {app: injected}}
  template:
    metadata: {labels: {app: injected}}
    spec: {containers: [{name: app, image: "app:1"}]}
---
# The webhook changes the Pods of this Deployment.
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: meshed}
spec:
  selector: {matchLabels: {app: meshed}}
  template:
    metadata: {labels: {app: meshed, sidecar: inject}}
    spec: {containers: [{name: app, image: "app:1"}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: limited, name: workers}
spec:
  replicas: 6
  selector: {matchLabels: {app: workers}}
  template:
    metadata: {labels: {app: workers}}
    spec: {containers: [{name: app, image: "app:1"}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {namespace: shop, name: queue}
spec:
  replicas: 2
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: queue}}
  template:
    metadata: {labels: {app: queue}}
    spec: {containers: [{name: app, image: "queue:1"}]}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {namespace: shop, name: uploads}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: default, name: database-operator}
spec:
  selector: {matchLabels: {app: database-operator}}
  template:
    metadata: {labels: {app: database-operator}}
    spec: {containers: [{name: operator, image: "database-operator:1"}]}
---
apiVersion: db.example.com/v1
kind: Database
metadata: {namespace: shop, name: ledger}
spec: {tuning: ledger-tuning}
---
# The operator adopts this ConfigMap.
apiVersion: v1
kind: ConfigMap
metadata: {namespace: shop, name: ledger-tuning}
data: {buffers: 1Gi}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: mainframe}
spec: {type: NodePort, ports: [{name: tn3270, port: 23, nodePort: 30023}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: mainframe, labels: {kubernetes.io/service-name: mainframe}}
addressType: IPv4
endpoints: [{addresses: [192.0.2.23]}]
ports: [{name: tn3270, port: 23}]
---
# rules.yaml would refuse this ConfigMap.
apiVersion: v1
kind: ConfigMap
metadata: {namespace: shop, name: legacy}
data: {forbidden: "true"}
