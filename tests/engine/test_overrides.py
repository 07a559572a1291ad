import pytest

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
    ],
)
def test_a_bad_override_is_refused(override, message):
    with pytest.raises(SggError, match=message):
        quick_config(override)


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
