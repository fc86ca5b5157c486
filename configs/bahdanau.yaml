# RNNsearch (Bahdanau et al. 2015). It trains with Adam, not Adadelta.
preset: cho
vocabulary:
  source_size: 30000
  target_size: 30000
model:
  embedding_size: 620
  attention: additive
  bidirectional: true
train:
  batch_size: 80
  clip_norm: 1
