"""Whole models for images and video."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .registry import Setup, calibrated, classifier, mlp, workload


def conv(
    inputs: int, outputs: int, taps: int = 3, stride: int = 1, activation: type = nn.SiLU
) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, taps, stride, taps // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), activation())


def double_conv(inputs: int, outputs: int) -> nn.Module:
    first = conv(inputs, outputs, activation=nn.ReLU)
    return nn.Sequential(first, conv(outputs, outputs, activation=nn.ReLU))


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        widths = [3, 16, 32, 64, 128]
        self.down = nn.ModuleList(double_conv(*pair) for pair in zip(widths, widths[1:]))
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * each, each, 2, 2) for each in (64, 32, 16))
        self.merge = nn.ModuleList(double_conv(2 * each, each) for each in (64, 32, 16))
        self.head = nn.Conv2d(16, 4, 1)

    def forward(self, image: Tensor) -> Tensor:
        x, skips = self.down[0](image), []
        for down in self.down[1:]:
            skips.append(x)
            x = down(F.max_pool2d(x, 2))
        for up, merge in zip(self.up, self.merge):
            x = merge(torch.cat([skips.pop(), up(x)], 1))
        return F.interpolate(self.head(x), scale_factor=2.0, mode="bilinear")


@workload("vision", form="export")
def unet() -> Setup:
    return calibrated(UNet(), torch.randn(2, 3, 64, 64)), [(torch.randn(1, 3, 160, 160),)]


class CrossStage(nn.Module):
    def __init__(self, inputs: int, outputs: int, depth: int = 1) -> None:
        super().__init__()
        half = outputs // 2
        self.enter, self.leave = conv(inputs, outputs, 1), conv((2 + depth) * half, outputs, 1)
        pairs = (nn.Sequential(conv(half, half), conv(half, half)) for _ in range(depth))
        self.bottlenecks = nn.ModuleList(pairs)

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.enter(x).chunk(2, 1))
        for bottleneck in self.bottlenecks:
            parts.append(parts[-1] + bottleneck(parts[-1]))
        return self.leave(torch.cat(parts, 1))


class Detector(nn.Module):
    """After YOLOv8n: a backbone, a pyramid of max pools, a neck and three heads."""

    def __init__(self) -> None:
        super().__init__()
        stem = conv(3, 16, 3, 2), conv(16, 32, 3, 2), CrossStage(32, 32)
        self.fine = nn.Sequential(*stem, conv(32, 64, 3, 2), CrossStage(64, 64, 2))
        self.middle = nn.Sequential(conv(64, 128, 3, 2), CrossStage(128, 128, 2))
        self.coarse = nn.Sequential(conv(128, 256, 3, 2), CrossStage(256, 256), conv(256, 128, 1))
        self.pooled = conv(512, 256, 1)
        self.up_middle, self.up_fine = CrossStage(384, 128), CrossStage(192, 64)
        self.shrink_fine, self.down_middle = conv(64, 64, 3, 2), CrossStage(192, 128)
        self.shrink_middle, self.down_coarse = conv(128, 128, 3, 2), CrossStage(384, 256)
        self.heads = nn.ModuleList(
            nn.Sequential(conv(width, 80), conv(80, 80), nn.Conv2d(80, 144, 1))
            for width in (64, 128, 256)
        )
        self.register_buffer("bins", torch.arange(16.0)[:, None] / 16)

    def forward(self, image: Tensor) -> Tensor:
        fine = self.fine(image)
        middle = self.middle(fine)
        pyramid = [self.coarse(middle)]
        for _ in range(3):
            pyramid.append(F.max_pool2d(pyramid[-1], 5, 1, 2))
        coarse = self.pooled(torch.cat(pyramid, 1))
        middle = self.up_middle(torch.cat([F.interpolate(coarse, scale_factor=2.0), middle], 1))
        fine = self.up_fine(torch.cat([F.interpolate(middle, scale_factor=2.0), fine], 1))
        middle = self.down_middle(torch.cat([self.shrink_fine(fine), middle], 1))
        coarse = self.down_coarse(torch.cat([self.shrink_middle(middle), coarse], 1))
        maps = [head(x).flatten(2) for head, x in zip(self.heads, (fine, middle, coarse))]
        sides, classes = torch.cat(maps, 2).split([64, 80], 1)
        sides = (sides.reshape(image.size(0), 4, 16, -1).softmax(2) * self.bins).sum(2)
        return torch.cat([sides, classes.sigmoid()], 1)


@workload("vision", form="trace")
def yolo_detector() -> Setup:
    return calibrated(Detector(), torch.rand(2, 3, 320, 320)), [(torch.rand(1, 3, 320, 320),)]


@workload("vision", form="trace")
def efficientnet_b0() -> Setup:
    import torchvision

    return classifier(torchvision.models.efficientnet_b0(), 3, 224, 224)


class VitBlock(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.norm1, self.norm2 = heads, nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = mlp(width, 4 * width, width, activation=nn.GELU)

    def forward(self, x: Tensor) -> Tensor:
        batch, length, width = x.shape
        qkv = self.qkv(self.norm1(x)).reshape(batch, length, 3, self.heads, -1)
        mixed = F.scaled_dot_product_attention(*qkv.permute(2, 0, 3, 1, 4).unbind(0))
        x = x + self.out(mixed.transpose(1, 2).reshape(batch, length, width))
        return x + self.mlp(self.norm2(x))


class VideoTransformer(nn.Module):
    """A small ViT whose patches span two frames."""

    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv3d(3, 192, (2, 16, 16), (2, 16, 16))
        self.token = nn.Parameter(torch.randn(1, 1, 192))
        self.position = nn.Parameter(torch.randn(1, 73, 192))
        self.blocks = nn.Sequential(*(VitBlock(192, 3) for _ in range(6)), nn.LayerNorm(192))
        self.head = nn.Linear(192, 400)

    def forward(self, clips: Tensor) -> Tensor:
        x = self.patches(clips).flatten(2).transpose(1, 2)
        x = torch.cat([self.token.expand(x.size(0), -1, -1), x], 1) + self.position
        return self.head(self.blocks(x)[:, 0])


@workload("vision", form="export")
def video_vit_batch_of_8() -> Setup:
    return VideoTransformer(), [(torch.randn(8, 3, 4, 96, 96),)]
