"""Supervised contrastive learning: an encoder, then a softmax classifier on top of it."""
