"""The embedding space that all models share: SigLIP 2's, cut to 128 dimensions."""
