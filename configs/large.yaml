# For millions of pairs on GPUs: GNMT's residual stacks (Wu et al. 2016), with the
# multi-head additive attention, normalisation and regularisation of RNMT+ (Chen et al.
# 2018). It has been run for some steps only, so no score is claimed for it.
vocabulary:
  kind: subword
  joint: true
  source_size: 32000
model:
  layers: 8
  encoder_layers: 6
  cells: 1024
  reverse_source: false
  attention: additive
  heads: 4
  bidirectional: true
  residual: true
  layer_norm: true
  tied_embeddings: true
train:
  learning_rate: 0.0005
  warmup_steps: 4000
  dropout: 0.2
  label_smoothing: 0.1
  batch_size: 4096
  batch_unit: tokens
  accumulate: 8
  average: 5
  patience: 10
  max_epochs: 12
export:
  beam_size: 8
  length_penalty: 0.6
  coverage_penalty: 0.2
  repetition_penalty: 2
