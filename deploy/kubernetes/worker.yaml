apiVersion: apps/v1
kind: Deployment
metadata:
  name: tocsin-worker
spec:
  replicas: 2  # each can open 14 connections to PostgreSQL: see docs/deployment.md before adding more
  selector:
    matchLabels: {app.kubernetes.io/name: tocsin, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tocsin, app.kubernetes.io/component: worker}
    spec:
      containers:
        - name: tocsin
          image: tocsin
          args: [run, --role, worker, --listen, "0.0.0.0:8080"]
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tocsin-worker
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: tocsin, app.kubernetes.io/component: worker}
