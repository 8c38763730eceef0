"""The paper's augmentations: half of the images are turned, and half change colour."""

from __future__ import annotations

import os

import numpy as np
import torch
from torch import Tensor


def paper_augment(pixels: Tensor) -> Tensor:
    """Augment (batch, 3, side, side) bytes, with randomness taken from PyTorch's seed."""
    os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")  # Or its import asks the network.
    import albumentations as A

    geometry = [A.VerticalFlip(), A.HorizontalFlip(), A.RandomRotate90(p=0.5), A.Transpose()]
    colour = [
        A.CLAHE(),
        A.RandomBrightnessContrast(brightness_limit=0),
        A.RandomGamma(),
        A.RandomBrightnessContrast(contrast_limit=0),
        A.ToGray(),
        A.ImageCompression(),
    ]
    either = [A.OneOf([*changes, A.NoOp()]) for changes in (geometry, colour)]
    alter = A.Compose([A.OneOf(either, p=1)], seed=int(torch.randint(2**31, ())))
    images = pixels.permute(0, 2, 3, 1).contiguous().cpu().numpy()
    altered = np.stack([alter(image=image)["image"] for image in images])
    return torch.from_numpy(altered).to(pixels.device).permute(0, 3, 1, 2)
