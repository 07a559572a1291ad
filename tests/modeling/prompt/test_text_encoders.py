import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from torch.nn import functional as F

from sgg_plugin.errors import SggError
from sgg_plugin.modeling import BertTextEncoder, ClipTextEncoder, SiglipTextEncoder, TinyTextEncoder
from sgg_plugin.modeling.text import encoders as text_encoders

SPECIAL = dict(pad="[PAD]", unk="[UNK]", cls="[CLS]", sep="[SEP]", mask="[MASK]")
WORDS = [*SPECIAL.values(), "a", "dog", "on", "baseball", "bat"]
SIZES = dict(hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=16)


def saved(network, folder, template=None):
    """A folder in the hub's layout."""
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(WORDS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    if template:
        ends = [("[CLS]", 2), ("[SEP]", 3)]
        tokenizer.post_processor = processors.TemplateProcessing(template, special_tokens=ends)
    special = {f"{kind}_token": token for kind, token in SPECIAL.items()}
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special).save_pretrained(
        folder
    )
    network.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module", params=["Bert", "DistilBert"])
def bert(request, tmp_path_factory):
    sizes = SIZES if request.param == "Bert" else dict(dim=16, n_layers=1, n_heads=2, hidden_dim=16)
    config = getattr(transformers, f"{request.param}Config")(vocab_size=len(WORDS), **sizes)
    network = getattr(transformers, f"{request.param}ForMaskedLM")(config).eval()
    return network, saved(network, tmp_path_factory.mktemp("bert"))


def test_a_pretrained_encoder_loads_nothing_until_it_is_used():
    for encoder in (BertTextEncoder("nowhere"), SiglipTextEncoder("nowhere")):
        assert encoder.width == 768
        assert encoder.embed([]).shape == (0, 768)


def test_a_text_is_the_mean_of_its_words_whatever_shares_its_batch(bert):
    network, folder = bert
    encoder = BertTextEncoder(folder, 16)
    vectors = encoder.embed(["a dog on a dog", "baseball_bat", ""])
    outputs = network.base_model(torch.tensor([[2, 8, 9, 3]])).last_hidden_state
    torch.testing.assert_close(vectors[1:2], F.normalize(outputs[:, 1:3].mean(dim=1)))
    assert vectors.isfinite().all()
    assert not encoder.state_dict()


def test_guesses_are_the_language_models_own(bert):
    network, folder = bert
    tokens, places = torch.tensor([[2, 6, 4, 3], [2, 4, 3, 0]]), torch.tensor([[0, 2], [1, 1]])
    context = network.get_input_embeddings()(torch.tensor([[5, 7], [8, 9]]))
    expected = [
        network(torch.tensor([[2, 5, 7, 6, 4, 3]])).logits[0, 4],
        network(torch.tensor([[2, 8, 9, 4, 3]])).logits[0, 3],
    ]
    guessed = BertTextEncoder(folder, 16).predict_tokens(tokens, context, places)
    torch.testing.assert_close(guessed, torch.stack(expected))


def test_a_name_cannot_spell_a_special_token_or_overflow(bert):
    encoder = BertTextEncoder(bert[1], 16)
    assert encoder.is_word(torch.tensor(encoder.tokenize(["a [MASK] [SEP] [PAD]"]))).all()
    assert encoder.embed(["dog " * 1000]).isfinite().all()


def test_gradients_pass_through_an_encoder_first_used_for_inference(bert):
    encoder = BertTextEncoder(bert[1], 16)
    with torch.inference_mode():
        encoder.embed(["dog"])
    context = torch.randn(1, 2, 16, requires_grad=True)
    (encoder.read(encoder.pad([[6]]), context) * encoder.embed(["dog"])).sum().backward()
    assert context.grad.any()


def test_a_wrong_width_is_refused_with_the_right_one(bert):
    with pytest.raises(SggError, match="width to 16"):
        BertTextEncoder(bert[1]).embed(["dog"])


def test_siglip_reads_64_tokens_and_leaves_its_vision_tower(tmp_path):
    config = transformers.SiglipConfig(
        text_config=dict(SIZES, vocab_size=len(WORDS), bos_token_id=2, eos_token_id=3),
        vision_config=dict(SIZES, image_size=16),
    )
    network = transformers.SiglipModel(config).eval()
    encoder = SiglipTextEncoder(saved(network, tmp_path), 16)
    encoder.pretrained.bfloat16_parts = ()
    expected = network.text_model(torch.tensor([[5, 6] + [0] * 62])).pooler_output
    torch.testing.assert_close(encoder.embed(["A dog"]), F.normalize(expected))
    assert not any("vision" in name for name in encoder.pretrained.network.state_dict())


@pytest.mark.parametrize("kind", ["CLIP", "OwlViT"])
def test_clip_reads_texts_and_prompts_of_any_length_as_it_would_alone(kind, tmp_path):
    config = getattr(transformers, f"{kind}Config")(
        text_config=dict(SIZES, vocab_size=len(WORDS), bos_token_id=2, eos_token_id=3),
        vision_config=dict(SIZES, image_size=16, patch_size=16),
        projection_dim=16,
    )
    network = getattr(transformers, f"{kind}Model")(config).eval()
    encoder = ClipTextEncoder(saved(network, tmp_path, "[CLS] $A [SEP]"), 16)
    encoder.pretrained.bfloat16_parts = ()

    def alone(*rows):
        outputs = [network.text_model(torch.tensor([[2, *row, 3]])) for row in rows]
        return network.text_projection(torch.cat([x.last_hidden_state[:, -1] for x in outputs]))

    vectors = encoder.encode(["a dog on", "dog", "baseball_bat"])
    torch.testing.assert_close(vectors, alone([5, 6, 7], [6], [8, 9]))
    assert encoder.embed(["dog " * 1000]).isfinite().all()

    context = network.text_model.embeddings.token_embedding(torch.tensor([[5, 7], [7, 7]]))
    prompts = encoder.read_prompts(context, [("dog", "baseball bat"), ("dog", "dog")])
    torch.testing.assert_close(prompts, alone([5, 7, 6, 8, 9], [7, 7, 6, 6]))
    assert torch.autograd.grad(prompts.sum(), context)[0].any()

    rounded = ClipTextEncoder(str(tmp_path), 16)  # in bfloat16, where the processor has it
    prompts = rounded.read_prompts(context, [("dog", "dog")] * 2)
    expected = alone([5, 7, 6, 6], [7, 7, 6, 6])
    torch.testing.assert_close(prompts, expected, atol=0.1, rtol=0.1)
    assert torch.autograd.grad(prompts.sum(), context)[0].any()


def test_a_frozen_encoder_reads_a_text_once_until_its_weights_change(monkeypatch):
    encoder, other = TinyTextEncoder().requires_grad_(False), TinyTextEncoder()
    read, encode = [], encoder.encode
    monkeypatch.setattr(encoder, "encode", lambda texts: read.extend(texts) or encode(texts))
    first = encoder.embed(["dog", "cat", "dog"])
    torch.testing.assert_close(encoder.embed(["cat", "cow"])[0], first[1])
    assert read == ["dog", "cat", "cow"]

    encoder.load_state_dict(other.state_dict())
    torch.testing.assert_close(encoder.embed(["dog"]), other.embed(["dog"]))


def test_the_cache_drops_what_was_used_longest_ago(monkeypatch):
    encoder = TinyTextEncoder().requires_grad_(False)
    monkeypatch.setattr(text_encoders, "CACHE_BYTES", 2 * 4 * encoder.width)
    assert len(encoder.embed(["a", "b", "c", "a"])) == 4
    assert list(encoder._cache) == ["c", "a"]


def test_remembered_vectors_do_not_depend_on_autocast():
    encoder = TinyTextEncoder().requires_grad_(False)
    with torch.autocast("cpu", torch.bfloat16):
        remembered = encoder.embed(["dog"])
    torch.testing.assert_close(remembered, F.normalize(encoder.encode(["dog"])))
