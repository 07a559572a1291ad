import pytest
from omegaconf import OmegaConf

from sgg_plugin import SggError
from sgg_plugin.engine.overrides import load_config
from tests.scenes import quick_config


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.max_itr=3", "no key train.max_itr; did you mean train.max_iter"),
        ("trian.max_iter=3", "no key trian; did you mean train"),
        ("model.sampler.totl=3", "did you mean model.sampler.total"),
        ("model.tasks.7=sgdet", "no key model.tasks.7"),
        ("train.max_iter", "key=value"),
        ("train.output_dir=a(b", "in quotes"),
        ("train.output_dir=a,b", "in quotes, or a list in brackets"),
        ("train.max_iter=many", "must be a number"),
        ("optimizer.lr=1e-5x", "must be a number"),
        ("train.amp.enabled=no", "must be true or false"),
    ],
)
def test_a_bad_override_is_refused(override, message):
    with pytest.raises(SggError, match=message):
        quick_config(override)


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        *[("train.output_dir", text, text) for text in ("20270102", "007", "1e-3", "1_0", "true")],
        ("train.output_dir", "'a b'", "a b"),
        ("train.init_checkpoint", "1.10", "1.10"),
        ("train.init_checkpoint", "null", None),
        ("model.detector.weights", "2027", "2027"),
        ("dataloader.train.dataset.names", "[07, a, '1']", ["07", "a", "1"]),
        ("model.tasks", "predcls", ["predcls"]),
        ("train.new_weights", "scorer.*", ["scorer.*"]),
        ("train.max_iter", "1e3", 1000),
        ("train.max_iter", "${train.log_period}", 50),
        ("optimizer.lr", "1e-5", 1e-5),
        ("model.contrastive.weights", "[1,0,0.5]", [1, 0, 0.5]),
    ],
)
def test_a_value_gets_the_type_of_its_setting(key, text, value):
    assert repr(OmegaConf.select(quick_config(f"{key}={text}"), key)) == repr(value)


def test_an_argument_that_the_config_left_out_can_be_set():
    config = quick_config(
        "model.detector.frozen=True", "model.labeller=null", "model.tasks.0=sgcls"
    )
    assert config.model.detector.frozen and config.model.tasks[0] == "sgcls"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a = 1\nb = c", "line 2: NameError"),
        ("from .absent import a", "line 1: ImportError"),
        ("a = 1\nb = (", "SyntaxError.*line 2"),
    ],
)
def test_a_config_that_fails_is_named_with_its_line(tmp_path, text, message):
    (tmp_path / "mine.py").write_text(text)
    with pytest.raises(SggError, match=f"mine.py.*{message}"):
        load_config(tmp_path / "mine.py")
