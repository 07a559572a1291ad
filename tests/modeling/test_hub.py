import json
import pickle
import re
from copy import deepcopy

import httpx
import pytest
import torch
from detectron2.config import LazyCall as L
from huggingface_hub import HfApi
from transformers import BertConfig, BertModel, DetrConfig, DetrForObjectDetection, OwlViTConfig

from sgg_plugin import SggError
from sgg_plugin.checkpoint import describe_model
from sgg_plugin.modeling import DetrDetector, OwlLabeller
from sgg_plugin.modeling.hub import HubModel, fetch, load_tokenizer, pin_revision
from tests.scenes import quick_config


@pytest.mark.parametrize("config", [BertConfig, OwlViTConfig])
def test_a_tokenizer_without_its_vocabulary_is_never_used(config, tmp_path):
    config().save_pretrained(tmp_path)
    with pytest.raises(SggError, match="some of its files are missing"):
        load_tokenizer(str(tmp_path))


@pytest.mark.parametrize("copy", [deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_model_that_has_run_in_bfloat16_can_be_copied(copy, tmp_path):
    sizes = dict(hidden_size=16, intermediate_size=32, num_attention_heads=2, num_hidden_layers=1)
    BertModel(BertConfig(vocab_size=8, **sizes)).save_pretrained(tmp_path)
    model, cpu = HubModel("BertModel", str(tmp_path), [""]), torch.device("cpu")
    tokens = torch.tensor([[1, 2, 3]])
    expected = model.on(cpu)(tokens).pooler_output
    assert torch.equal(copy(model).on(cpu)(tokens).pooler_output, expected)


def test_a_stored_model_names_the_revision_of_each_hub_model(tmp_path):
    config = quick_config()
    config.model.detector = L(DetrDetector)()
    config.model.labeller = L(OwlLabeller)(name=str(tmp_path))
    stored = describe_model(config).config["model"]
    assert re.fullmatch("facebook/detr-resnet-50@[0-9a-f]{40}", stored["detector"]["name"])
    assert stored["labeller"]["name"] == str(tmp_path)
    assert re.fullmatch(
        ".*uncased@[0-9a-f]{40}", pin_revision("distilbert/distilbert-base-uncased")
    )


def test_the_revision_reaches_the_loader_also_for_a_released_name_without_one():
    def load(name, revision, **_):
        return name, revision

    assert fetch(load, "someone/model@abc") == ("someone/model", "abc")
    assert len(fetch(load, "google/siglip-base-patch16-224")[1]) == 40


def test_a_local_detr_with_backbone_kwargs_loads_without_the_hub(tmp_path, monkeypatch):
    sizes = dict(d_model=16, encoder_layers=1, decoder_layers=1, num_queries=3, num_labels=2)
    DetrForObjectDetection(DetrConfig(backbone="resnet10t", **sizes)).save_pretrained(tmp_path)
    settings = json.loads((tmp_path / "config.json").read_text())
    del settings["backbone_config"]  # as transformers 4 wrote it
    settings.update(
        backbone="resnet10t", backbone_kwargs=dict(in_chans=3, out_indices=[1, 2, 3, 4])
    )
    (tmp_path / "config.json").write_text(json.dumps(settings))

    def offline(*_, **__):
        raise httpx.ConnectError("there is no network")

    monkeypatch.setattr(HfApi, "repo_exists", offline)
    detector = DetrDetector(str(tmp_path), score_threshold=0, channels=16)
    assert detector([torch.zeros(3, 64, 64)]).features["encoder"].shape == (1, 16, 2, 2)
    with pytest.raises(SggError, match="HF_HOME"):
        fetch(offline, "someone/model")
