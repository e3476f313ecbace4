apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: jsondrop
spec:
  maxUnavailable: 1
  # While Kafka or S3 is down no pod is ready, which must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: jsondrop}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: jsondrop
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: jsondrop}
  minReplicas: 2
  maxReplicas: 12
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
  # Each change rebalances the group, and a file that was being read is read again.
  behavior:
    scaleUp:
      stabilizationWindowSeconds: 120
    scaleDown:
      stabilizationWindowSeconds: 900
      policies:
        - {type: Pods, value: 1, periodSeconds: 300}
