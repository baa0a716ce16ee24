apiVersion: example.com/v1
kind: Website
metadata:
  name: hello
spec:
  host: hello.example.com
  image: nginx:1.27
  replicas: 2
