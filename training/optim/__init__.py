"""What all training shares: the loop, optimisers, losses, precision and the device."""
