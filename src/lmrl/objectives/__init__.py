"""One training step of each loss: sample, reward, score, loss."""
