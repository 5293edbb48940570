# The shop's front end.
kind: Deployment
apiVersion: apps/v1
metadata:
    name: web
    namespace: shop
    annotations: {}
spec:
    replicas: 1 # the default

    selector:
        matchLabels: { app: web }
    template:
        metadata:
            labels: { app: web }
        spec:
            containers:
                -   name: web
                    image: "example.com/web:1.0"   # bump with care
                    imagePullPolicy: IfNotPresent
                    ports: [{containerPort: 8080, protocol: TCP}]
                    env:
                        - name: EMPTY
                          value: ""
                    resources:
                        requests: {cpu: 0.5, memory: 1024Mi}
                    volumeMounts:
                        - {name: config, mountPath: /etc/web, readOnly: false}
            volumes:
                -   name: config
                    configMap: {name: prices, defaultMode: 0644}
