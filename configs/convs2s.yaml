# Gehring et al. (2017), at the size of their WMT'16 English-Romanian model. It trains
# with Adam, where the paper has Nesterov momentum and weight normalization.
vocabulary:
  kind: subword
  joint: true
  source_size: 40000
model:
  architecture: convs2s
  layers: 20
  cells: 512
  kernel_size: 3
train:
  learning_rate: 0.0005
  warmup_steps: 4000
  dropout: 0.1
  batch_size: 64
  max_epochs: 20
export:
  length_penalty: 1
