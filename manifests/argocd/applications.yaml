# Set repoURL to your copy of this repository, and the image to your build.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: skerry
  namespace: argocd
spec:
  project: default
  # Unlike `helm upgrade`, Argo CD upgrades the chart's CRDs too.
  source:
    repoURL: https://git.example.com/skerry.git
    path: charts/skerry-operator
    helm:
      valuesObject:
        image: {repository: registry.example.com/skerry, tag: 0.1.0}
  destination: {server: "https://kubernetes.default.svc", namespace: skerry-system}
  syncPolicy:
    automated: {selfHeal: true}
    syncOptions: [CreateNamespace=true]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop-search
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/skerry.git
    path: manifests/kustomize/production
  destination: {server: "https://kubernetes.default.svc", namespace: shop}
  syncPolicy:
    # Pruning loses no documents: a SearchCluster keeps its volumes, and a SearchIndex its index.
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true, SkipDryRunOnMissingResource=true]
