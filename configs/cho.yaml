# The RNN encoder-decoder of Cho et al. (2014). It trains with Adam, not Adadelta.
vocabulary:
  kind: word
  source_size: 15000
  target_size: 15000
model:
  architecture: gru
  layers: 1
  cells: 1000
  embedding_size: 500
train:
  learning_rate: 0.0005
  weight_decay: 0
  batch_size: 64
export:
  beam_size: 12
  length_penalty: 1
