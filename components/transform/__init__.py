"""The `transform` stage: length-bucketed TFRecords of token ids."""
