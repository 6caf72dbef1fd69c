apiVersion: v1
kind: Namespace
metadata:
  name: skerry-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
