"""Reserved for GRACE fine-tuning, which is not part of this release."""
