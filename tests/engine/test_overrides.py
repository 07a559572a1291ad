import pytest

from sgg_plugin import SggError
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
