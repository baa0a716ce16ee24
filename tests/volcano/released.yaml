# A namespace as version 0.1's manager left it. Step a of the flow has completed and its vcjob is
# gone, and step b is running. Only the PodGroup has kept its managedFields.
apiVersion: flow.volcano.sh/v1alpha1
kind: JobTemplate
metadata: {creationTimestamp: '2026-12-25T16:10:38Z', name: a, namespace: released, uid: 29620565-b90b-4734-9e7a-8f29dbe16744}
spec:
  maxRetry: 3
  queue: default
  tasks:
  - name: main
    replicas: 1
    template:
      spec:
        containers:
        - image: busybox
          name: main
          resources:
            limits: {}
            requests: {}
status: {}
---
apiVersion: flow.volcano.sh/v1alpha1
kind: JobTemplate
metadata: {creationTimestamp: '2026-12-25T16:10:38Z', name: b, namespace: released, uid: b411ef01-9a6b-44d4-862e-8fb147559463}
spec:
  maxRetry: 3
  queue: default
  tasks:
  - name: main
    replicas: 1
    template:
      spec:
        containers:
        - image: busybox
          name: main
          resources:
            limits: {}
            requests: {}
status:
  jobDependsOnList: [f-b]
---
apiVersion: flow.volcano.sh/v1alpha1
kind: JobTemplate
metadata: {creationTimestamp: '2026-12-25T16:10:38Z', name: c, namespace: released, uid: c0704fbb-17c3-4142-9531-18bad8c9ae5b}
spec:
  maxRetry: 3
  queue: default
  tasks:
  - name: main
    replicas: 1
    template:
      spec:
        containers:
        - image: busybox
          name: main
          resources:
            limits: {}
            requests: {}
---
apiVersion: flow.volcano.sh/v1alpha1
kind: JobFlow
metadata: {creationTimestamp: '2026-12-25T16:10:40Z', name: f, namespace: released, uid: 8fab52b2-da6f-4508-9026-4038e428c56f}
spec:
  flows:
  - {name: a}
  - dependsOn:
      targets: [a]
    name: b
  - dependsOn:
      targets: [b]
    name: c
status:
  completedJobs: [f-a]
  conditions:
    f-a: {createTime: '2026-12-25T16:10:59Z', phase: Completed, runningDuration: 1m30.5s}
    f-b: {createTime: '2026-12-25T16:10:59Z', phase: Running}
  jobStatusList:
  - endTimestamp: '2026-12-25T16:12:29Z'
    name: f-a
    runningHistories:
    - {endTimestamp: '2026-12-25T16:10:59Z', startTimestamp: '2026-12-25T16:10:59Z', state: Running}
    - {startTimestamp: '2026-12-25T16:10:59Z', state: Completed}
    startTimestamp: '2026-12-25T16:10:59Z'
    state: Completed
  - name: f-b
    restartCount: 1
    runningHistories:
    - {startTimestamp: '2026-12-25T16:11:00Z', state: Running}
    startTimestamp: '2026-12-25T16:10:59Z'
    state: Running
  runningJobs: [f-b]
  state: {phase: Running}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  annotations: {volcano.sh/createdByJobFlow: released.f, volcano.sh/createdByJobTemplate: released.b}
  creationTimestamp: '2026-12-25T16:10:59Z'
  labels: {volcano.sh/createdByJobFlow: released.f, volcano.sh/createdByJobTemplate: released.b}
  name: f-b
  namespace: released
  ownerReferences:
  - {apiVersion: flow.volcano.sh/v1alpha1, blockOwnerDeletion: true, controller: true, kind: JobFlow,
    name: f, uid: 8fab52b2-da6f-4508-9026-4038e428c56f}
  uid: 4578cc87-5dc8-4f09-95d8-7ea186580a27
spec:
  maxRetry: 3
  queue: default
  tasks:
  - name: main
    replicas: 1
    template:
      spec:
        containers:
        - image: busybox
          name: main
          resources:
            limits: {}
            requests: {}
status:
  retryCount: 1
  state: {lastTransitionTime: '2026-12-25T16:11:00Z', phase: Running}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: w
  namespace: released
  uid: 867ec6dd-c2f3-4b35-8651-42cf1d21465a
  creationTimestamp: '2026-12-25T16:11:00Z'
  annotations: {scheduling.volcano.sh/group-min-member: '2', volcano.sh/team: a}
spec:
  replicas: 1
  selector:
    matchLabels: {app: w}
  template:
    metadata:
      labels: {app: w}
    spec:
      containers:
      - name: main
        image: busybox
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
        imagePullPolicy: Always
      restartPolicy: Always
      terminationGracePeriodSeconds: 30
      dnsPolicy: ClusterFirst
      securityContext: {}
      schedulerName: volcano
  serviceName: s
  podManagementPolicy: OrderedReady
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {partition: 0}
  revisionHistoryLimit: 10
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
status: {replicas: 1, updateRevision: r1, availableReplicas: 0}
---
apiVersion: v1
kind: Pod
metadata:
  name: p
  namespace: released
  uid: f3f88b33-c909-4943-b33c-54f3f0e576e6
  creationTimestamp: '2026-12-25T16:11:01Z'
  labels: {controller-revision-hash: r1, volcano.sh/preemptable: 'true'}
  annotations: {scheduling.k8s.io/group-name: podgroup-867ec6dd-c2f3-4b35-8651-42cf1d21465a, scheduling.volcano.sh/queue-name: research,
    volcano.sh/network-topology-mode: soft, volcano.sh/preemptable: 'true'}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: w, uid: 867ec6dd-c2f3-4b35-8651-42cf1d21465a, controller: true,
    blockOwnerDeletion: true}
spec:
  containers:
  - name: main
    image: busybox
    resources:
      requests: {cpu: 300m}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    imagePullPolicy: Always
  restartPolicy: Always
  terminationGracePeriodSeconds: 30
  dnsPolicy: ClusterFirst
  securityContext: {}
  schedulerName: volcano
  tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  priorityClassName: volcano-high
  priority: 10
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
status: {phase: Pending, qosClass: Burstable}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata:
  annotations: {volcano.sh/preemptable: 'true', volcano.sh/team: a}
  creationTimestamp: '2026-12-25T16:11:01Z'
  labels: {volcano.sh/preemptable: 'true'}
  managedFields:
  - apiVersion: scheduling.volcano.sh/v1beta1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:volcano.sh/preemptable: {}
          f:volcano.sh/team: {}
        f:labels:
          .: {}
          f:volcano.sh/preemptable: {}
        f:ownerReferences:
          .: {}
          k:{"uid":"867ec6dd-c2f3-4b35-8651-42cf1d21465a"}: {}
      f:spec:
        .: {}
        f:minMember: {}
        f:minResources:
          .: {}
          f:count/pods: {}
          f:cpu: {}
          f:pods: {}
          f:requests.cpu: {}
        f:networkTopology:
          .: {}
          f:mode: {}
        f:priorityClassName: {}
        f:queue: {}
      f:status:
        .: {}
        f:phase: {}
    manager: volcano
    operation: Update
    time: '2026-12-25T16:11:01Z'
  name: podgroup-867ec6dd-c2f3-4b35-8651-42cf1d21465a
  namespace: released
  ownerReferences:
  - {apiVersion: apps/v1, blockOwnerDeletion: true, controller: true, kind: StatefulSet, name: w, uid: 867ec6dd-c2f3-4b35-8651-42cf1d21465a}
  uid: 127b050a-e497-4ecc-8779-c041c724cd18
spec:
  minMember: 2
  minResources: {count/pods: '2', cpu: 600m, pods: '2', requests.cpu: 600m}
  networkTopology: {mode: soft}
  priorityClassName: volcano-high
  queue: research
status: {phase: Pending}
