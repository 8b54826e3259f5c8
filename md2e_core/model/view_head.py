"""What holds for a whole picture: its lens, how scale follows the lens, and how sure scale is."""

import torch
from torch import Tensor, nn

CHANNELS = 48


class ViewHead(nn.Module):
    """A lens shows in where things are in the picture, which a mean of the tokens has lost."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.narrow, self.place = nn.Linear(2 * width, CHANNELS), nn.Linear(2, CHANNELS)
        self.layers = nn.Sequential(
            nn.Conv2d(CHANNELS, CHANNELS, 3, 2, 1),
            nn.ReLU(),
            nn.Conv2d(CHANNELS, 2 * CHANNELS, 3, 2, 1),
            nn.ReLU(),
        )
        self.last = nn.Linear(2 * CHANNELS, 3)
        nn.init.zeros_(self.last.weight)
        nn.init.zeros_(self.last.bias)

    def forward(self, tokens: Tensor, rows: int, columns: int) -> Tensor:
        """(N, rows * columns, 2 width) to (N, 3)."""
        y, x = (
            (torch.arange(n, device=tokens.device, dtype=torch.float32) + 0.5) / n * 2 - 1
            for n in (rows, columns)
        )
        places = torch.stack(torch.broadcast_tensors(y[:, None], x), -1)
        cells = self.narrow(tokens).reshape(tokens.shape[0], rows, columns, -1) + self.place(places)
        return self.last(self.layers(cells.relu().permute(0, 3, 1, 2)).mean((2, 3))).float()
