# kubectl apply -k serving/deploy
resources:
  - kubernetes.yaml
configMapGenerator:
  - name: translator
    files:
      - models.config
      - batching.config
      - monitoring.config
