# A small synthetic grammar, learned in about a minute with no download.
preset: small
fit: false
vocabulary:
  kind: word
model:
  layers: 2
  cells: 64
train:
  learning_rate: 0.01
  warmup_steps: 50
  batch_size: 1024
  max_epochs: 4
