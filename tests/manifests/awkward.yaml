apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: httpbins.models.example.com}
spec:
  group: models.example.com
  names: {kind: HTTPBin, plural: httpbins}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: false
      storage: false
      schema: {openAPIV3Schema: {type: object}}
    - name: v1beta1
      served: true
      storage: false
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          description: A bin for requests.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [serverURL, replicas]
              properties:
                serverURL: {type: string, pattern: "^https://", description: Where it listens.}
                replicas: {type: integer, default: 1, minimum: 0, exclusiveMinimum: true}
                ratio: {type: number, minimum: 0.5, maximum: 2}
                mode: {type: string, enum: [fast, "", slow]}
                level: {type: integer, enum: [1, 2]}
                only: {type: string, enum: [one]}
                ttl: {type: integer, nullable: true, default: 60, maximum: 600}
                tier: {type: string, nullable: true, default: a, enum: [a, b]}
                word: {type: string, nullable: true, default: a, maxLength: 3}
                note: {type: string, pattern: '^\D*$'}
                size: {x-kubernetes-int-or-string: true}
                since: {type: string, format: date-time}
                key: {type: string, format: byte}
                anything: {x-kubernetes-preserve-unknown-fields: true}
                config: {type: object, x-kubernetes-preserve-unknown-fields: true}
                empty: {type: object}
                gaps: {type: array, items: {type: integer, nullable: true}}
                holes: {type: object, additionalProperties: {type: string, nullable: true}}
                grid: {type: array, items: {type: array, items: {type: string, enum: [x, o]}}}
                limits: {type: object, additionalProperties: {x-kubernetes-int-or-string: true}}
                routes:
                  type: array
                  maxItems: 2
                  items: &route
                    type: object
                    required: [host]
                    properties:
                      host: {type: string}
                      weight: {type: integer, default: 1}
                spares: {type: object, additionalProperties: *route}
                slots: {type: array, items: {<<: *route, nullable: true}}
                plugin:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name: {type: string}
                template:
                  type: object
                  properties:
                    metadata:
                      type: object
                      properties:
                        labels: {type: object, additionalProperties: {type: string}}
                child:
                  type: object
                  x-kubernetes-embedded-resource: true
                  x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      lastTransitionTime: {type: string, format: date-time}
