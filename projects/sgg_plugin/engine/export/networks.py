"""The frozen networks, in the form that ONNX Runtime runs fastest."""

from torch import Tensor, nn

from ...modeling.hub import HubModel


def prepare_network(hub_model: HubModel) -> nn.Module:
    """Rewrite a network that has not run yet, in place. Its results stay those of float32."""
    network, hub_model.bfloat16_parts = hub_model.network, ()
    network.set_attn_implementation("eager")
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.Conv2d) and layer.kernel_size == (1, 1):
            layer.dilation = (1, 1)  # see `fuse_for_inference`
        elif isinstance(layer, nn.Conv2d) and layer.kernel_size == layer.stride:
            network.set_submodule(name, _PatchEmbedding(layer))
    return network


class _PatchEmbedding(nn.Linear):
    """A convolution whose stride is its size, as a product, which is four times as fast there."""

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__(convolution.weight[0].numel(), convolution.out_channels, bias=False)
        self.weight.data = convolution.weight.flatten(1)
        if convolution.bias is not None:
            self.bias = nn.Parameter(convolution.bias)
        self.side = convolution.kernel_size[0]

    def forward(self, images: Tensor) -> Tensor:
        cells = images.unflatten(3, (-1, self.side)).unflatten(2, (-1, self.side))
        patches = cells.permute(0, 2, 4, 1, 3, 5).flatten(3)
        return super().forward(patches.flatten(1, 2)).mT.unflatten(2, patches.shape[1:3])
