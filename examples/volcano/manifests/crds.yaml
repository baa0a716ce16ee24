# Small definitions of Volcano's kinds, for a cluster that does not run Volcano. They describe
# the fields that these controllers write, and store all other fields unchecked.
#
# Install them with `kubectl create`, which fails if Volcano's own CRDs exist. `kubectl apply` would
# overwrite those.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobs.batch.volcano.sh
spec:
  group: batch.volcano.sh
  scope: Namespaced
  names: {kind: Job, plural: jobs, shortNames: [vcjob, vj]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.state.phase}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                queue: {type: string, default: default}
                maxRetry: {type: integer, default: 3}
                ttlSecondsAfterFinished: {type: integer, format: int32, minimum: 0}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                state:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    lastTransitionTime: {type: string, format: date-time}
                    phase:
                      type: string
                      enum: [Pending, Running, Restarting, Aborting, Aborted,
                             Completing, Completed, Terminating, Terminated, Failed]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobtemplates.flow.volcano.sh
spec:
  group: flow.volcano.sh
  scope: Namespaced
  names: {kind: JobTemplate, plural: jobtemplates, shortNames: [jt]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              description: The spec of each vcjob that is made from this template.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                queue: {type: string, default: default}
                maxRetry: {type: integer, default: 3}
                ttlSecondsAfterFinished: {type: integer, format: int32, minimum: 0}
            status:
              type: object
              properties:
                jobDependsOnList: {type: array, items: {type: string}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobflows.flow.volcano.sh
spec:
  group: flow.volcano.sh
  scope: Namespaced
  names: {kind: JobFlow, plural: jobflows, shortNames: [jf]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.state.phase}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                jobRetainPolicy: {type: string, enum: [retain, delete]}
                flows:
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties:
                      name:
                        description: The step's name, and that of its JobTemplate.
                        type: string
                        minLength: 1
                      dependsOn:
                        type: object
                        properties:
                          targets: {type: array, items: {type: string}}
                          probe: {type: object, x-kubernetes-preserve-unknown-fields: true}
                      patch:
                        type: object
                        properties:
                          jobSpec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                state:
                  type: object
                  properties:
                    phase: {type: string, enum: [Pending, Running, Succeed, Failed, Terminating]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podgroups.scheduling.volcano.sh
spec:
  group: scheduling.volcano.sh
  scope: Namespaced
  names: {kind: PodGroup, plural: podgroups, shortNames: [pg, podgroup-v1beta1]}
  versions:
    # No status subresource, as in Volcano: a create or an update stores the status too.
    - name: v1beta1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Min-Member, type: integer, jsonPath: .spec.minMember}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                queue: {type: string, default: default}
                priorityClassName: {type: string}
                minMember: {type: integer, format: int32, minimum: 0}
                minResources:
                  type: object
                  additionalProperties: {x-kubernetes-int-or-string: true}
                networkTopology:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    mode: {type: string, enum: [hard, soft]}
                    highestTierAllowed: {type: integer, minimum: 0}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
