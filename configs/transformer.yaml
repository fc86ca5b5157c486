# The base model of Vaswani et al. (2017), for millions of pairs on GPUs.
vocabulary:
  kind: subword
  joint: true
  source_size: 37000
model:
  architecture: transformer
  layers: 6
  cells: 512
  heads: 8
  feed_forward_size: 2048
  pre_norm: false
  biases: true
  tied_embeddings: true
train:
  learning_rate: 0.000699 # The peak of equation 3, (512 * 4000) ** -0.5.
  schedule: inverse_sqrt
  warmup_steps: 4000
  weight_decay: 0
  dropout: 0.1
  label_smoothing: 0.1
  batch_size: 4096
  batch_unit: tokens
  accumulate: 7 # About 25,000 target tokens in an update.
  max_epochs: null
  max_steps: 100000
  validation_steps: 1500 # The paper's ten minutes between checkpoints.
  patience: null
  keep: last
  average: 5
export:
  beam_size: 4
  length_penalty: 0.6
