"""Trains a Fourier neural operator to solve the heat equation, with PyTorch's einsum and with ours.

The model is plain PyTorch, and knows nothing of einkern. One context routes its einsums.
"""

import contextlib
import math
from contextlib import AbstractContextManager
from time import perf_counter
from typing import Any

import einkern.torch
import torch
from comparison import check
from torch import Tensor, nn

BATCH, SIDE, WIDTH, MODES, LAYERS, STEPS = 16, 32, 32, 12, 3, 20


def weights(*shape: int, dtype: Any = torch.float32) -> nn.Parameter:
    return nn.Parameter(torch.randn(shape, dtype=dtype) / math.sqrt(2 * shape[0]))


class FourierLayer(nn.Module):
    """Mixes the channels of each low frequency by a matrix of its own, and those of each point."""

    def __init__(self) -> None:
        super().__init__()
        self.spectral = weights(WIDTH, WIDTH, 2 * MODES, MODES, dtype=torch.complex64)
        self.local = weights(WIDTH, WIDTH)

    def forward(self, field: Tensor) -> Tensor:
        spectrum = torch.fft.rfft2(field)[..., :MODES]
        low = torch.cat([spectrum[:, :, :MODES], spectrum[:, :, -MODES:]], 2)
        mixed = torch.einsum("bixy,ioxy->boxy", low, self.spectral)
        gap = mixed.new_zeros(len(field), WIDTH, SIDE - 2 * MODES, MODES)
        spectrum = torch.cat([mixed[:, :, :MODES], gap, mixed[:, :, MODES:]], 2)
        local = torch.einsum("bixy,io->boxy", field, self.local)
        return nn.functional.gelu(torch.fft.irfft2(spectrum, (SIDE, SIDE)) + local)


class NeuralOperator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lift, self.project = weights(1, WIDTH), weights(WIDTH, 1)
        self.layers = nn.Sequential(*(FourierLayer() for _ in range(LAYERS)))

    def forward(self, field: Tensor) -> Tensor:
        hidden = self.layers(torch.einsum("bixy,io->boxy", field, self.lift))
        return torch.einsum("bixy,io->boxy", hidden, self.project)


def diffuse(field: Tensor, time: float) -> Tensor:
    """The exact solution on a torus."""
    squares = torch.fft.fftfreq(SIDE)[:, None] ** 2 + torch.fft.rfftfreq(SIDE) ** 2
    return torch.fft.irfft2(torch.fft.rfft2(field) * torch.exp(-time * squares), (SIDE, SIDE))


def train(context: AbstractContextManager[Any]) -> tuple[list[float], float]:
    """The loss at each step, and the seconds of the fastest: forward, backward and update."""
    torch.manual_seed(0)
    model = NeuralOperator()
    optimiser = torch.optim.Adam(model.parameters(), lr=3e-3)
    losses, best = [], math.inf
    for _ in range(STEPS):
        before = 5 * diffuse(torch.randn(BATCH, 1, SIDE, SIDE), 20)
        after = diffuse(before, 40)
        start = perf_counter()
        optimiser.zero_grad()
        with context:
            loss = nn.functional.mse_loss(model(before), after)
        loss.backward()
        optimiser.step()
        best = min(best, perf_counter() - start)
        losses.append(loss.item())
    return losses, best


def main() -> None:
    expected, theirs = train(contextlib.nullcontext())
    losses, ours = train(einkern.torch.routed())
    print(f"a step takes {theirs * 1e3:.1f} ms without einkern, and {ours * 1e3:.1f} ms with it")
    print(f"the loss falls from {losses[0]:.4f} to {losses[-1]:.4f} in {STEPS} steps")
    check("the share of the loss that is left", losses[-1] / losses[0], 0.5)
    differences = [abs(one / other - 1) for one, other in zip(losses, expected, strict=True)]
    check("the largest relative difference of the losses", max(differences), 1e-4)


if __name__ == "__main__":
    main()
