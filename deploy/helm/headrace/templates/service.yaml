# Headless, so that clients see each replica: they balance their own calls, and must be able to
# return to the replica that holds their data.
apiVersion: v1
kind: Service
metadata: {{- include "headrace.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "headrace.selector" . | nindent 4 }}
  ports:
    - { name: grpc, port: 50051, appProtocol: grpc }
    - { name: metrics, port: 9464 }
