"""The one decoding loop, with sampling, beams, drafts and logits processors."""
