apiVersion: example.com/v1
kind: Foo
metadata:
  name: web
spec:
  image: nginx:1.27
  replicas: 2
