apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [deployment.yaml, service.yaml, scaling.yaml]

labels:
  - pairs: {app.kubernetes.io/name: jsondrop}
    includeSelectors: true

images:
  - {name: jsondrop, newName: registry.example.com/jsondrop, newTag: 0.1.0}

# The generated name holds a hash, so a changed config rolls the pods.
configMapGenerator:
  - name: jsondrop
    files: [jsondrop.yaml]
