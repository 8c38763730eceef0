"""The other families of decoder, which the paper's is compared with."""
