"""The convolutional sequence-to-sequence model of Gehring et al. (2017)."""
