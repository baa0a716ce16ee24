# A diamond: prepare, then train and validate side by side, then publish.
apiVersion: flow.volcano.sh/v1alpha1
kind: JobTemplate
metadata:
  name: prepare
spec:
  schedulerName: volcano
  tasks:
    - name: main
      replicas: 1
      template:
        spec:
          restartPolicy: Never
          containers:
            - {name: main, image: "busybox:1.37", command: [echo, prepare]}
---
apiVersion: flow.volcano.sh/v1alpha1
kind: JobTemplate
metadata:
  name: train
spec:
  schedulerName: volcano
  tasks:
    - name: main
      replicas: 1
      template:
        spec:
          restartPolicy: Never
          containers:
            - {name: main, image: "busybox:1.37", command: [echo, train]}
---
apiVersion: flow.volcano.sh/v1alpha1
kind: JobTemplate
metadata:
  name: validate
spec:
  schedulerName: volcano
  tasks:
    - name: main
      replicas: 1
      template:
        spec:
          restartPolicy: Never
          containers:
            - {name: main, image: "busybox:1.37", command: [echo, validate]}
---
apiVersion: flow.volcano.sh/v1alpha1
kind: JobTemplate
metadata:
  name: publish
spec:
  schedulerName: volcano
  tasks:
    - name: main
      replicas: 1
      template:
        spec:
          restartPolicy: Never
          containers:
            - {name: main, image: "busybox:1.37", command: [echo, publish]}
---
apiVersion: flow.volcano.sh/v1alpha1
kind: JobFlow
metadata:
  name: diamond
spec:
  jobRetainPolicy: retain
  flows:
    - name: prepare
    - name: train
      dependsOn: {targets: [prepare]}
    - name: validate
      dependsOn: {targets: [prepare]}
    - name: publish
      dependsOn: {targets: [train, validate]}
