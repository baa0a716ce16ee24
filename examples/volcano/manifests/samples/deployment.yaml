# Its ReplicaSet gets one PodGroup, which asks for room for two of the three pods.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gang
  annotations:
    scheduling.volcano.sh/group-min-member: "2"
spec:
  replicas: 3
  selector:
    matchLabels: {app: gang}
  template:
    metadata:
      labels: {app: gang}
    spec:
      schedulerName: volcano
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, infinity]
          resources:
            requests: {cpu: 300m, memory: 64Mi}
