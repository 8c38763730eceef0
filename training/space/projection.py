"""The fixed map from SigLIP 2's image embeddings into the shared space."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional as F

PROJECTION_FILE = Path(__file__).with_name("projection.safetensors")


@dataclass(frozen=True)
class Projection:
    """The first principal components of the teacher's unit embeddings of aerial tiles.

    Stored layers hold vectors in this space, so its file must never change.
    """

    mean: Tensor  # (768,)
    basis: Tensor  # (768, embedding_dim), orthonormal

    @classmethod
    def load(cls) -> Projection:
        """Read the pinned projection."""
        return cls(**{name: part.float() for name, part in load_file(PROJECTION_FILE).items()})

    def of_images(self, embeddings: Tensor) -> Tensor:
        """Map the teacher's image embeddings to unit vectors, on the CPU."""
        return F.normalize((F.normalize(embeddings.float().cpu()) - self.mean) @ self.basis)
