apiVersion: v1
kind: Service
metadata:
  name: jsondrop
spec:
  ports:
    - {name: http, port: 9464, targetPort: http}
