namespace: staging
resources:
- ../base
