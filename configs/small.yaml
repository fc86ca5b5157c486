# The default for your own corpus: the best model that a CPU trains in minutes.
fit: true # Chooses sizes, the optimizer, regularisation and the number of epochs.
vocabulary:
  kind: subword
  joint: true
model:
  encoder_layers: 1
  reverse_source: false
  attention: dot
  heads: 4
  bidirectional: true
  residual: true
  layer_norm: true
  tied_embeddings: true
architectures: # What replaces `model` when another architecture is chosen.
  transformer: {heads: 4, position_encoding: rotary, tied_embeddings: true}
  convs2s: {tied_embeddings: true}
  gru: {attention: additive, bidirectional: true, tied_embeddings: true}
train:
  weight_decay: 0.05
  label_smoothing: 0.1
  batch_unit: tokens
  patience: null # Much of the gain comes as the learning rate decays, at the end.
export:
  length_penalty: 0.7
  repetition_penalty: 2
  beam_margin: 2
