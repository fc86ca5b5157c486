# The paper's system on WMT'14 English-French, from the organisers' public files.
#
# The paper trained on a selected subset of 12M pairs. These are the whole five corpora
# that it was selected from, about 40M pairs and noisier, so 7.5 epochs take over three
# times as long and the scores are not comparable. The download has not been run, so
# no checksums are given.
preset: paper
corpus:
  languages: en-fr
  train:
    - https://www.statmt.org/wmt13/training-parallel-europarl-v7.tgz::training/europarl-v7.fr-en
    - https://www.statmt.org/wmt13/training-parallel-commoncrawl.tgz::commoncrawl.fr-en
    - https://www.statmt.org/wmt13/training-parallel-un.tgz::un/undoc.2000.fr-en
    - https://www.statmt.org/wmt14/training-parallel-nc-v9.tgz::training/news-commentary-v9.fr-en
    - https://www.statmt.org/wmt10/training-giga-fren.tar::giga-fren.release2.fixed
  dev: https://www.statmt.org/wmt14/dev.tgz::dev/newstest2013
  test: https://www.statmt.org/wmt14/test-full.tgz::test-full/newstest2014-fren-src.en.sgm,https://www.statmt.org/wmt14/test-full.tgz::test-full/newstest2014-fren-ref.fr.sgm
