"""The mathematics of the losses: tensors in, tensors out."""
