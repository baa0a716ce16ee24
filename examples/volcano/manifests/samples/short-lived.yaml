# The garbage collector deletes this vcjob two seconds after it finishes.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: short-lived
spec:
  schedulerName: volcano
  ttlSecondsAfterFinished: 2
  tasks:
    - name: main
      replicas: 2
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox:1.37
              command: [echo, done]
              resources:
                requests: {cpu: 250m}
