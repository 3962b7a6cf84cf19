"""DFSVM: a fuzzy SVM on an oversampled embedding that is trained with a triplet loss."""
