# Sutskever, Vinyals and Le (2014), exactly.
vocabulary:
  kind: word
  joint: false
  source_size: 160000
  target_size: 80000
  min_count: 1
model:
  layers: 4
  cells: 1000
  reverse_source: true
  attention: null
train:
  initial_range: 0.08
  optimizer: sgd
  learning_rate: 0.7
  schedule: halving # After 5 of the 7.5 epochs, and then every half epoch.
  warmup_steps: 0
  max_epochs: 7.5
  batch_size: 128
  batch_unit: sentences
  accumulate: 1
  clip_norm: 5
  dropout: 0
  label_smoothing: 0
  # The last weights as they are: no early stopping, choosing or averaging.
  patience: null
  keep: last
  average: 1
export:
  beam_size: 12
  length_penalty: 0
