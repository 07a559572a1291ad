import pytest
from transformers import BertConfig, OwlViTConfig

from sgg_plugin import SggError
from sgg_plugin.modeling.hub import load_tokenizer


@pytest.mark.parametrize("config", [BertConfig, OwlViTConfig])
def test_a_tokenizer_without_its_vocabulary_is_never_used(config, tmp_path):
    config().save_pretrained(tmp_path)
    with pytest.raises(SggError, match="some of its files are missing"):
        load_tokenizer(str(tmp_path))
