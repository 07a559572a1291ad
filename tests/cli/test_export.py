from pathlib import Path

from sgg_plugin.cli import main
from tests.tiny_models import prior_model


def test_only_the_same_models_export_is_replaced_unasked(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    prior_model(Path("first")), prior_model(Path("second"))
    Path("scorer.onnx").write_text("mine")
    assert main(["export", "first", "scorer.onnx"]) == 1
    assert Path("scorer.onnx").read_text() == "mine" and "--overwrite" in capsys.readouterr().err
    assert main(["export", "first", "scorer.onnx", "--overwrite"]) == 0
    assert main(["export", "first", "scorer.onnx"]) == 0
    assert main(["export", "second", "scorer.onnx"]) == 1
    Path("link.onnx").symlink_to("first/model.safetensors")
    assert main(["export", "first", "link.onnx", "--overwrite"]) == 1
    assert "is an input" in capsys.readouterr().err
