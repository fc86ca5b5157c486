"""The GRU encoder-decoder of Cho et al. (2014), and with attention that of Bahdanau,
Cho and Bengio (2015)."""
