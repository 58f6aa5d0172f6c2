# A small world for a cluster of one node, such as kind or minikube. It needs nothing but the image.
generateSecrets: true
store:
  volume: { enabled: true, accessMode: ReadWriteOnce, size: 2Gi }
coordinators:
  replicas: 1
sims:
  min: 2
  max: 4
  resources:
    requests: { cpu: 100m, memory: 128Mi }
proxies:
  autoscale: false
  min: 1
  resources:
    requests: { cpu: 100m, memory: 128Mi }
  service:
    type: ClusterIP
