---
apiVersion: v1
data:
  identity.agekey: QUdFLVNFQ1JFVC1LRVktMThZVDRXNVBBR0Q2R1BMRE5DN05WUzRUWERWTlVOWkxXUThFMDAzOFU0VTBMMzdKTThGRlNTWExTWVcK
kind: Secret
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:59:41Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:identity.agekey":{}},"f:type":{}}}
  creationTimestamp: "2026-12-30T07:59:41Z"
  name: age
  namespace: shop
  uid: e896e356-2290-45fb-8a5c-0bac04a549e4
type: Opaque
---
apiVersion: v1
data:
  password: c2Vjb25kLXBhc3N3b3Jk
kind: Secret
metadata:
  managedFields:
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:59:23Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{},"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:type":{}}}
  - {"manager":"compat.test","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:59:28Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:password":{}}}}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"v1","kind":"Secret","metadata":{"annotations":{},"name":"database","namespace":"shop"},"stringData":{"password":"first-password"}}
  creationTimestamp: "2026-12-30T07:59:23Z"
  name: database
  namespace: shop
  uid: 3b2a9ac5-dc44-45bb-892e-ffa43e6eece6
type: Opaque
---
apiVersion: v1
data:
  value: YXBpVmVyc2lvbjogdjEKa2luZDogQ29uZmlnCmNsdXN0ZXJzOiBbe25hbWU6IGZvdW5kLCBjbHVzdGVyOiB7c2VydmVyOiAiaHR0cHM6Ly9mb3VuZC50ZXN0In19XQp1c2VyczogW3tuYW1lOiBmb3VuZCwgdXNlcjoge3Rva2VuOiB0aHJvd2F3YXl9fV0KY29udGV4dHM6IFt7bmFtZTogZm91bmQsIGNvbnRleHQ6IHtjbHVzdGVyOiBmb3VuZCwgdXNlcjogZm91bmR9fV0K
kind: Secret
metadata:
  managedFields:
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:59:08Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:value":{}},"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:type":{}}}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"v1","kind":"Secret","metadata":{"annotations":{},"name":"found-kubeconfig","namespace":"shop"},"stringData":{"value":"apiVersion: v1\nkind: Config\nclusters: [{name: found, cluster: {server: \"https://found.test\"}}]\nusers: [{name: found, user: {token: throwaway}}]\ncontexts: [{name: found, context: {cluster: found, user: found}}]\n"}}
  creationTimestamp: "2026-12-30T07:59:08Z"
  name: found-kubeconfig
  namespace: shop
  uid: 613840f6-fe06-45cf-8369-eb60c9e7b01a
type: Opaque
---
apiVersion: v1
data:
  password: dGhyb3dhd2F5
  username: cm9ib3Q=
kind: Secret
metadata:
  managedFields:
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:58:52Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:password":{},"f:username":{}},"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:type":{}}}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"v1","kind":"Secret","metadata":{"annotations":{},"name":"git","namespace":"shop"},"stringData":{"password":"throwaway","username":"robot"}}
  creationTimestamp: "2026-12-30T07:58:52Z"
  name: git
  namespace: shop
  uid: 9870ed90-2075-484e-984b-a0232bc7842c
type: Opaque
---
apiVersion: v1
data:
  values.yaml: cGFzc3dvcmQ6IGNvcnJlY3QtaG9yc2U=
kind: Secret
metadata:
  managedFields:
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:59:19Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:values.yaml":{}},"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:type":{}}}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"v1","kind":"Secret","metadata":{"annotations":{},"name":"outlet-values","namespace":"shop"},"stringData":{"values.yaml":"password: correct-horse"}}
  creationTimestamp: "2026-12-30T07:59:19Z"
  name: outlet-values
  namespace: shop
  uid: 5b089ddd-724b-44c1-859f-f811c6963db8
type: Opaque
---
apiVersion: v1
data:
  signing.key: LS0tLS1CRUdJTiBPUEVOU1NIIFBSSVZBVEUgS0VZLS0tLS0KYjNCbGJuTnphQzFyWlhrdGRqRUFBQUFBQkc1dmJtVUFBQUFFYm05dVpRQUFBQUFBQUFBQkFBQUFNd0FBQUF0egpjMmd0WldReU5UVXhPUUFBQUNDamZZNTlTYlpiMHRoM1JZSHZRc2VaNkVFYXBiRUZYdm5hZmNLcE0zb3VoZ0FBCkFKQlI5TU9XVWZURGxnQUFBQXR6YzJndFpXUXlOVFV4T1FBQUFDQ2pmWTU5U2JaYjB0aDNSWUh2UXNlWjZFRWEKcGJFRlh2bmFmY0twTTNvdWhnQUFBRURGWUZ1ZTZMbzdRa0NsbThZZ05KZ21ZREZQaG5nd3k3Vlgyd0xYcVRBeQpVcU45am4xSnRsdlMySGRGZ2U5Q3g1bm9RUnFsc1FWZStkcDl3cWt6ZWk2R0FBQUFCM1JwWkdWM1lYa0JBZ01FCkJRWT0KLS0tLS1FTkQgT1BFTlNTSCBQUklWQVRFIEtFWS0tLS0tCg==
  signing.pub: c3NoLWVkMjU1MTkgQUFBQUMzTnphQzFsWkRJMU5URTVBQUFBSUtOOWpuMUp0bHZTMkhkRmdlOUN4NW5vUVJxbHNRVmUrZHA5d3FremVpNkcK
kind: Secret
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:59:41Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:signing.key":{},"f:signing.pub":{}},"f:type":{}}}
  creationTimestamp: "2026-12-30T07:59:41Z"
  name: signing
  namespace: shop
  uid: 4b84b35c-fad2-41ff-93e4-95810b268fcd
type: Opaque
---
apiVersion: v1
data:
  agentKey: c2hhMjU2OjBkMTMxOTlhNjU1MDk3OWJiODcwMTg2NDYzMDE5OTdkNjY3ZjBmZWVkZjNiYWRiYWY4YTI2ZGYyMTIxMDMyMTY=
  expiresAt: MjAyNi0xMi0zMVQwNzo1OTowNFo=
  token.sha256: YWIxMDc2YzhlMTEwYzg3YjZjMTRiNGU1NjJmY2IyNDdjOWRkNmM2OWU3NDQ5MDMwM2ZiZTExODY4NWIyY2NlMQ==
kind: Secret
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:59:06Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:agentKey":{},"f:expiresAt":{},"f:token.sha256":{}},"f:metadata":{"f:annotations":{".":{},"f:tideway.dev/access":{}}},"f:type":{}}}
  annotations:
    tideway.dev/access: '{"namespaces":null,"secrets":false,"write":false,"deliver":null,"wavefront":true}'
  creationTimestamp: "2026-12-30T07:59:04Z"
  name: agent-edge
  namespace: tideway-system
  uid: 1276d040-2d85-40b2-9ab6-00b8eb4fd176
type: Opaque
---
apiVersion: v1
data:
  auditToken: Mk5RWEs3TUhOWVVHRFhJMkxBVFVJVEFKNEU=
kind: Secret
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:58:33Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:auditToken":{}},"f:type":{}}}
  creationTimestamp: "2026-12-30T07:58:33Z"
  name: audit-east
  namespace: tideway-system
  uid: b7804371-663d-44b0-bc7c-c826f99fa40d
type: Opaque
---
apiVersion: v1
data:
  value: YXBpVmVyc2lvbjogdjEKa2luZDogQ29uZmlnCmNsdXN0ZXJzOiBbe25hbWU6IGZvdW5kLCBjbHVzdGVyOiB7c2VydmVyOiAiaHR0cHM6Ly9mb3VuZC50ZXN0In19XQp1c2VyczogW3tuYW1lOiBmb3VuZCwgdXNlcjoge3Rva2VuOiB0aHJvd2F3YXl9fV0KY29udGV4dHM6IFt7bmFtZTogZm91bmQsIGNvbnRleHQ6IHtjbHVzdGVyOiBmb3VuZCwgdXNlcjogZm91bmR9fV0K
kind: Secret
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:59:18Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:value":{}},"f:metadata":{"f:labels":{".":{},"f:tideway.dev/discovered-by":{}}},"f:type":{}}}
  creationTimestamp: "2026-12-30T07:59:18Z"
  labels:
    tideway.dev/discovered-by: cluster-api
  name: cluster-api-found.shop
  namespace: tideway-system
  uid: ab7513f0-0ab3-4f6f-8d39-2c98e7c95a3f
type: Opaque
---
apiVersion: v1
data:
  password: dGhyb3dhd2F5
  username: cm9ib3Q=
kind: Secret
metadata:
  managedFields:
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:59:30Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:password":{},"f:username":{}},"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:type":{}}}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"v1","kind":"Secret","metadata":{"annotations":{},"name":"git","namespace":"tideway-system"},"stringData":{"password":"throwaway","username":"robot"}}
  creationTimestamp: "2026-12-30T07:59:30Z"
  name: git
  namespace: tideway-system
  uid: 7b408b14-5a9f-4865-9157-08f81508c76d
type: Opaque
---
apiVersion: v1
data:
  value: YXBpVmVyc2lvbjogdjEKY2x1c3RlcnM6Ci0gY2x1c3RlcjoKICAgIHNlcnZlcjogaHR0cHM6Ly9lYXN0LnRlc3QKICBuYW1lOiBlYXN0CmNvbnRleHRzOgotIGNvbnRleHQ6CiAgICBjbHVzdGVyOiBlYXN0CiAgICB1c2VyOiBlYXN0CiAgbmFtZTogZWFzdApjdXJyZW50LWNvbnRleHQ6IGVhc3QKa2luZDogQ29uZmlnCnVzZXJzOgotIG5hbWU6IGVhc3QKICB1c2VyOgogICAgdG9rZW46IHJlbmV3ZWQtYXQtbG9hZAo=
kind: Secret
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:59:03Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:value":{}},"f:metadata":{"f:annotations":{".":{},"f:tideway.dev/access":{},"f:tideway.dev/cluster-id":{},"f:tideway.dev/service-account":{},"f:tideway.dev/token-lifetime":{}}},"f:type":{}}}
  annotations:
    tideway.dev/access: '{"namespaces":null,"secrets":true,"write":false,"deliver":["shop"],"wavefront":true}'
    tideway.dev/cluster-id: f7df26ad-9480-42e8-ba87-e0bd641c0f9d
    tideway.dev/service-account: tideway-system/tideway-east
    tideway.dev/token-lifetime: 720h0m0s
  creationTimestamp: "2026-12-30T07:59:03Z"
  name: kubeconfig-east
  namespace: tideway-system
  uid: 1c068651-c79e-44bd-a222-8b6a27a84dbb
type: Opaque
---
apiVersion: v1
data:
  tls.crt: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJmekNDQVNXZ0F3SUJBZ0lVUVlEYU4xMzFwL2JITDgxdzNROS9oRFZMcE9Jd0NnWUlLb1pJemowRUF3SXcKRmpFVU1CSUdBMVVFQXhNTFZHbGtaWGRoZVNCb2RXSXdIaGNOTWpZeE1qTXdNRFkxT1RBMldoY05NamN3TXpNdwpNRGMxT1RBMldqQWZNUTR3REFZRFZRUUxFd1ZoWjJWdWRERU5NQXNHQTFVRUF4TUVaV1JuWlRCWk1CTUdCeXFHClNNNDlBZ0VHQ0NxR1NNNDlBd0VIQTBJQUJCRklGN1VhMmhRdnhrL1lDSkd3M0lMSXZSWHM4bFNlU0dJa1pUYWYKWDJGVXpYTkU1TnpCbE5td3o2WEI5MFlMd2xVdHl0ay9pZEl6UVhXYTRydjE0MWFqU0RCR01BNEdBMVVkRHdFQgovd1FFQXdJSGdEQVRCZ05WSFNVRUREQUtCZ2dyQmdFRkJRY0RBakFmQmdOVkhTTUVHREFXZ0JRTk5IVmp6ejkzCkZOdkp3dUxGT0c5c3p0OG9WakFLQmdncWhrak9QUVFEQWdOSUFEQkZBaUVBeFVsVkVHL3JoUDFhT0dNVWxmZ3YKRVA1UTlrVk9qWmZ5eDhyOEZ3S3BVVG9DSURmci8yMGkxUVcyUUZZZUpzbVpqOGV2RXdYK0o5OGJnMktMU3d3UgorWExtCi0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0K
  tls.key: LS0tLS1CRUdJTiBFQyBQUklWQVRFIEtFWS0tLS0tCk1IY0NBUUVFSUdBazl2ZldxVVdmL28zRE9odkFVMXFJYi9DOXlnY29YMXR0RkZTZlljRXBvQW9HQ0NxR1NNNDkKQXdFSG9VUURRZ0FFRVVnWHRScmFGQy9HVDlnSWtiRGNnc2k5RmV6eVZKNUlZaVJsTnA5ZllWVE5jMFRrM01HVQoyYkRQcGNIM1JndkNWUzNLMlQrSjBqTkJkWnJpdS9YalZnPT0KLS0tLS1FTkQgRUMgUFJJVkFURSBLRVktLS0tLQo=
  token.sha256: YWIxMDc2YzhlMTEwYzg3YjZjMTRiNGU1NjJmY2IyNDdjOWRkNmM2OWU3NDQ5MDMwM2ZiZTExODY4NWIyY2NlMQ==
kind: Secret
metadata:
  managedFields:
  - {"manager":"helm","operation":"Apply","apiVersion":"v1","time":"2026-12-30T07:59:06Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:meta.helm.sh/release-name":{},"f:meta.helm.sh/release-namespace":{}},"f:labels":{"f:app.kubernetes.io/instance":{},"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:tideway.dev/agent":{}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:59:06Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:tls.crt":{},"f:tls.key":{},"f:token.sha256":{}}}}
  annotations:
    meta.helm.sh/release-name: tideway-agent
    meta.helm.sh/release-namespace: tideway-system
  creationTimestamp: "2026-12-30T07:59:06Z"
  labels:
    app.kubernetes.io/instance: tideway-agent
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: tideway-agent
    tideway.dev/agent: "true"
  name: tideway-agent-identity
  namespace: tideway-system
  uid: 031ce7d8-a141-414d-a2db-5efd08dae229
type: Opaque
---
apiVersion: v1
data:
  token: Tk1BSTZTSkMyVFY2TFVBNzNYWkxZUDdONVc=
kind: Secret
metadata:
  managedFields:
  - {"manager":"helm","operation":"Apply","apiVersion":"v1","time":"2026-12-30T07:59:06Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:token":{}},"f:metadata":{"f:annotations":{"f:meta.helm.sh/release-name":{},"f:meta.helm.sh/release-namespace":{}},"f:labels":{"f:app.kubernetes.io/instance":{},"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:tideway.dev/agent":{}}}}}
  annotations:
    meta.helm.sh/release-name: tideway-agent
    meta.helm.sh/release-namespace: tideway-system
  creationTimestamp: "2026-12-30T07:59:06Z"
  labels:
    app.kubernetes.io/instance: tideway-agent
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: tideway-agent
    tideway.dev/agent: "true"
  name: tideway-agent-invite
  namespace: tideway-system
  uid: 8b29eba3-5e60-415e-9b5d-24729f957ff1
type: Opaque
---
apiVersion: v1
data:
  ca.crt: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJkakNDQVJ1Z0F3SUJBZ0lVZUhtODV3elBkc0tWajFqTWtZN1U3UW4xUmVFd0NnWUlLb1pJemowRUF3SXcKRmpFVU1CSUdBMVVFQXhNTFZHbGtaWGRoZVNCb2RXSXdJQmNOTWpZeE1qTXdNRFkxT0RNeVdoZ1BNakExTmpFeQpNakl3TnpVNE16SmFNQll4RkRBU0JnTlZCQU1UQzFScFpHVjNZWGtnYUhWaU1Ga3dFd1lIS29aSXpqMENBUVlJCktvWkl6ajBEQVFjRFFnQUVaNE1JakgyMm56cmVpclB1ci9SRkhyZzBsMjJJNGZCOXpwTFFmYWJaeGFRNHZPck0KM0lDcUNGSTAzTVdpMDFsSnBrcDNJSHpKOE5tcnpzeG5wS3hma2FORk1FTXdEZ1lEVlIwUEFRSC9CQVFEQWdJRQpNQklHQTFVZEV3RUIvd1FJTUFZQkFmOENBUUF3SFFZRFZSME9CQllFRkEwMGRXUFBQM2NVMjhuQzRzVTRiMnpPCjN5aFdNQW9HQ0NxR1NNNDlCQU1DQTBrQU1FWUNJUUMybXA2dTJjY0VEQzY5cG14WUQrbW0zdGZmQU9SRkR4WW4KYmJUbHhzTlQyZ0loQU5IdkhlQkMyMzNza21CdHR4RVVJanZZZXNOVS9VT2YxaTFJenUzeGZzN3gKLS0tLS1FTkQgQ0VSVElGSUNBVEUtLS0tLQo=
  ca.key: LS0tLS1CRUdJTiBFQyBQUklWQVRFIEtFWS0tLS0tCk1IY0NBUUVFSUZPdFdJNG1kU1ZzVWZCaDBVUzk2TGZzd2hKc1FlNW15YllYOXlucmlvbDFvQW9HQ0NxR1NNNDkKQXdFSG9VUURRZ0FFWjRNSWpIMjJuenJlaXJQdXIvUkZIcmcwbDIySTRmQjl6cExRZmFiWnhhUTR2T3JNM0lDcQpDRkkwM01XaTAxbEpwa3AzSUh6SjhObXJ6c3hucEt4ZmtRPT0KLS0tLS1FTkQgRUMgUFJJVkFURSBLRVktLS0tLQo=
  digest.key: 5CO3UHKzxRaisw4V8AoczpTcyh4NjdQ0DkNKUSqyoR0=
  session.key: ZDA4VSdTNHZmPmDZJdgJRPndrUWZQUxzG71EU1BZ5AE=
kind: Secret
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:59:20Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:ca.crt":{},"f:ca.key":{},"f:digest.key":{},"f:session.key":{}},"f:type":{}}}
  creationTimestamp: "2026-12-30T07:58:32Z"
  name: tideway-keys
  namespace: tideway-system
  uid: 7b7500a9-3667-4782-8dae-34a4b769a4d7
type: Opaque
