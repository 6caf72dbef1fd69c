# Change `primaries`, or the analyzer of `body`, and the index is rebuilt while it goes on serving.
apiVersion: skerry.dev/v1alpha1
kind: SearchIndex
metadata:
  name: articles
spec:
  cluster: demo
  primaries: 3
  replicas: 1
  settings:
    refresh_interval: 1s
  mappings:
    properties:
      title: {type: text}
      body: {type: text}
  aliases:
    published: {}
