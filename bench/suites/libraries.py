"""Models as timm, torchvision, torchaudio and transformers define them, with seeded weights."""

from typing import Any

import torch
from racing import Program, calibrated, registry
from torch import Tensor, nn

WORKLOADS, workload = registry()
DEEP: dict[str, Any] = {"form": "trace", "rtol": 1e-3, "atol": 1e-3}


def classifier(model: nn.Module, *sizes: int) -> Program:
    return calibrated(model, torch.randn(2, *sizes)), [(torch.randn(1, *sizes),)]


def from_timm(name: str, side: int) -> Program:
    import timm

    return classifier(timm.create_model(name), 3, side, side)


class FirstResult(nn.Module):
    def __init__(self, model: nn.Module):
        super().__init__()
        self.model = model

    def forward(self, *arguments: Tensor) -> Tensor:
        return self.model(*arguments)[0]


@workload("images", **DEEP)
def convnext_atto() -> Program:
    return from_timm("convnext_atto", 224)


@workload("images", **DEEP)
def regnety_004() -> Program:
    return from_timm("regnety_004", 224)


@workload("images", **DEEP)
def mobilevit_xxs() -> Program:
    return from_timm("mobilevit_xxs", 256)


@workload("images", **DEEP)
def densenet121() -> Program:
    import torchvision

    return classifier(torchvision.models.densenet121(), 3, 224, 224)


@workload("images", **DEEP)
def r2plus1d_18() -> Program:
    import torchvision

    return classifier(torchvision.models.video.r2plus1d_18(), 3, 8, 64, 64)


@workload("images", **DEEP)
def segformer_b0() -> Program:
    import transformers

    model = transformers.SegformerForSemanticSegmentation(transformers.SegformerConfig())
    return classifier(FirstResult(model), 3, 256, 256)


@workload("sequences", **DEEP)
def conformer() -> Program:
    import torchaudio

    model = torchaudio.models.Conformer(144, 4, 576, 4, 31)
    return FirstResult(model), [(torch.randn(1, 200, 144), torch.tensor([200]))]


@workload("sequences", **DEEP)
def conv_tasnet() -> Program:
    import torchaudio

    model = torchaudio.models.ConvTasNet(
        enc_num_feats=256, msk_num_feats=64, msk_num_hidden_feats=256, msk_num_stacks=2
    )
    return model, [(torch.randn(1, 1, 8000),)]


@workload("sequences", **DEEP)
def hifigan() -> Program:
    import transformers

    config = transformers.SpeechT5HifiGanConfig(upsample_initial_channel=128, initializer_range=0.05)
    return transformers.SpeechT5HifiGan(config), [(torch.randn(1, 50, 80),)]


@workload("sequences", **DEEP)
def deberta_v2() -> Program:
    import transformers

    config = transformers.DebertaV2Config(
        vocab_size=8000,
        hidden_size=384,
        num_hidden_layers=4,
        num_attention_heads=6,
        intermediate_size=1536,
        relative_attention=True,
        position_buckets=256,
        pos_att_type=["p2c", "c2p"],
        position_biased_input=False,
    )
    model = FirstResult(transformers.DebertaV2Model(config))
    return model, [(torch.randint(1, 8000, (1, 128)), torch.ones(1, 128, dtype=torch.long))]
