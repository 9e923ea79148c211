import torch
from torch import Tensor, nn


class Classifier(nn.Module):
    """Turns each row of four readings into the probabilities of three classes."""

    def __init__(self) -> None:
        super().__init__()
        self.hidden = nn.Linear(4, 16)
        self.scores = nn.Linear(16, 3)

    def forward(self, readings: Tensor) -> Tensor:
        return self.scores(self.hidden(readings).relu()).softmax(dim=1)


torch.manual_seed(0)
model = Classifier().eval()
torch.jit.script(model).save("classifier.pt")

probabilities = model(torch.tensor([[1.0, 2.0, 3.0, 4.0]]))
print(*(f"{p:.3f}" for p in probabilities[0]))
