apiVersion: v2
name: skerry-operator
description: Runs Skerry, a search engine with Elasticsearch's API, on Kubernetes
type: application
version: 0.1.0
appVersion: 0.1.0
# The pods' preStop sleep needs 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [search, elasticsearch, operator]
