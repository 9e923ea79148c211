"""Models as timm, torchvision, torchaudio and transformers define them."""

import torch
from torch import Tensor, nn

from .registry import Setup, classifier, workload


def from_timm(name: str, side: int) -> Setup:
    import timm

    return classifier(timm.create_model(name), 3, side, side)


class FirstResult(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *arguments: Tensor) -> Tensor:
        return self.model(*arguments)[0]


@workload("libraries", form="trace")
def convnext_atto() -> Setup:
    return from_timm("convnext_atto", 224)


@workload("libraries", form="trace")
def regnety_004() -> Setup:
    return from_timm("regnety_004", 224)


@workload("libraries", form="trace")
def mobilevit_xxs() -> Setup:
    return from_timm("mobilevit_xxs", 256)


@workload("libraries", form="trace")
def densenet121() -> Setup:
    import torchvision

    return classifier(torchvision.models.densenet121(), 3, 224, 224)


@workload("libraries", form="trace")
def r2plus1d_18() -> Setup:
    import torchvision

    return classifier(torchvision.models.video.r2plus1d_18(), 3, 8, 64, 64)


@workload("libraries", form="trace")
def segformer_b0() -> Setup:
    import transformers

    model = transformers.SegformerForSemanticSegmentation(transformers.SegformerConfig())
    return classifier(FirstResult(model), 3, 256, 256)


@workload("libraries", form="trace")
def conformer() -> Setup:
    import torchaudio

    model = torchaudio.models.Conformer(144, 4, 576, 4, 31)
    return FirstResult(model), [(torch.randn(1, 200, 144), torch.tensor([200]))]


@workload("libraries", form="trace")
def conv_tasnet() -> Setup:
    import torchaudio

    model = torchaudio.models.ConvTasNet(
        enc_num_feats=256, msk_num_feats=64, msk_num_hidden_feats=256, msk_num_stacks=2
    )
    return model, [(torch.randn(1, 1, 8000),)]


@workload("libraries", form="trace")
def hifigan() -> Setup:
    import transformers

    config = transformers.SpeechT5HifiGanConfig(
        upsample_initial_channel=128, initializer_range=0.05
    )
    return transformers.SpeechT5HifiGan(config), [(torch.randn(1, 50, 80),)]


@workload("libraries", form="trace")
def deberta_v2() -> Setup:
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
