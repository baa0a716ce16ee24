# A pod without an owner gets a PodGroup of its own.
apiVersion: v1
kind: Pod
metadata:
  name: solo
spec:
  schedulerName: volcano
  containers:
    - name: main
      image: busybox:1.37
      command: [sleep, infinity]
      resources:
        requests: {cpu: 300m, memory: 64Mi}
