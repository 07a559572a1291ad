import json
import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from detectron2.data.detection_utils import read_image
from detectron2.engine import SimpleTrainer, default_argument_parser
from PIL import Image

import sgg_plugin
from sgg_plugin import SggError
from sgg_plugin.data import synthetic
from sgg_plugin.engine.overrides import load_config
from sgg_plugin.engine.training import run
from sgg_plugin.formats.lines import write_lines
from sgg_plugin.modeling import TripletRanker
from tests.conftest import ROOT

SCRIPT = ROOT / "tools/lazyconfig_train_net.py"
STOCK_SCRIPT = Path(find_spec("detectron2").origin).parents[1] / "tools/lazyconfig_train_net.py"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Six photos on disk, of which every other has no relation, and one only a single box."""
    folder, graphs = tmp_path_factory.mktemp("data"), synthetic.synthetic_annotations(9, 6).graphs
    for index, graph in enumerate(graphs):
        Image.fromarray(read_image(graph.file_name, "RGB")).save(folder / f"{index}.png")
        graph.file_name = f"{index}.png"
    graphs[1::2] = [graph.select_relations([]) for graph in graphs[1::2]]
    graphs[1] = graphs[1].select_objects([0])
    write_lines(graphs, folder / "graphs.jsonl")
    return folder / "graphs.jsonl"


def command(data, output, *overrides, flags=()):
    return [
        *("--config-file", str(ROOT / "configs/quick/reldn.py"), *flags),
        *(f"dataloader.{part}.dataset.names={data}" for part in ("train", "test")),
        *("model.width=16", "dataloader.train.total_batch_size=2", "train.max_iter=6"),
        *("train.log_period=1", f"train.output_dir={output}", *overrides),
    ]


def run_here(*arguments, **options):
    run(default_argument_parser().parse_args(command(*arguments, **options)))


def run_apart(*arguments):
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=500,
        env=environment,
    )


def logged(output):
    return [json.loads(line) for line in (output / "metrics.json").read_text().splitlines()]


def recalls(output):
    return {name: value for name, value in logged(output)[-1].items() if "@" in name}


def weights(output):
    return torch.load(output / "model_final.pth")["model"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def stopped_copy(trained, folder, checkpoint="model_0000001.pth"):
    """The run as a kill after that checkpoint leaves it."""
    shutil.copytree(trained, folder, dirs_exist_ok=True)
    shutil.rmtree(folder / "model")
    (folder / "model_final.pth").unlink()
    (folder / "last_checkpoint").write_text(checkpoint)
    return folder


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    output = tmp_path_factory.mktemp("run")
    run_here(data, output)
    return output


def test_a_run_leaves_metrics_predictions_and_a_model(data, trained):
    assert {"predcls/R@50", "sgcls/R@20", "sgdet/mR@100", "bbox/AP50"} <= set(logged(trained)[-1])
    rescored = sgg_plugin.evaluate(data, trained / "inference/graphs_predcls.jsonl")
    assert rescored.metrics["R@100"] == pytest.approx(recalls(trained)["predcls/R@100"])
    assert (trained / "inference/graphs.jsonl").read_text().count("\n") == 6
    files = {path.name for path in (trained / "model").iterdir()}
    assert files == {"config.yaml", "model.safetensors", "vocabulary.json"}


@pytest.mark.parametrize("name", ["model", "model_final.pth"])
def test_stored_weights_score_as_the_run_did(data, trained, tmp_path, name):
    run_here(data, tmp_path, f"train.init_checkpoint={trained / name}", flags=["--eval-only"])
    assert recalls(tmp_path) == recalls(trained)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.init_checkpoint=''", "no weights to evaluate"),
        ("train.init_checkpoint=absent.pth", "no such checkpoint"),
        (f"train.init_checkpoint={__file__}", "damaged or is not one"),
        ("model.width=32", "has another shape for scorer.visual"),
        ("model.skip=False", "has the unknown scorer.visual.skips"),
        ("model.second_backbone=True", "lacks scorer.visual.second_backbone"),
        ("dataloader.train.dataset.names=synthetic_val", "another vocabulary"),
    ],
)
def test_weights_that_do_not_fit_are_never_scored(data, trained, tmp_path, override, message):
    source = f"train.init_checkpoint={trained / 'model'}"
    with pytest.raises(SggError, match=message):
        run_here(data, tmp_path, source, override, flags=["--eval-only"])
    assert not (tmp_path / "metrics.json").exists()


class OwnRanker(TripletRanker):
    pass


def test_training_says_at_its_start_what_prediction_must_trust(
    data, trained, tmp_path, monkeypatch
):
    monkeypatch.setattr(OwnRanker, "__module__", "my_lab")
    monkeypatch.setitem(sys.modules, "my_lab", sys.modules[__name__])
    monkeypatch.setattr(SimpleTrainer, "train", lambda *_: None)
    run_here(data, tmp_path, "model.ranker._target_=my_lab.OwnRanker")
    assert "`sgg predict --trust my_lab.OwnRanker`" in (tmp_path / "log.txt").read_text()
    assert "--trust" not in (trained / "log.txt").read_text().partition("Starting training")[0]


def test_a_frozen_rcnn_needs_weights(data, tmp_path):
    with pytest.raises(SggError, match="frozen with random weights"):
        run_here(data, tmp_path, "model.detector.frozen=True")


def test_a_finished_run_is_not_overwritten(data, trained):
    with pytest.raises(SggError, match="--resume"):
        run_here(data, trained)


@pytest.mark.parametrize("flags", [[], ["--resume"]])
def test_a_model_whose_checkpoints_were_deleted_is_not_overwritten(data, tmp_path, flags):
    (tmp_path / "model").mkdir()
    with pytest.raises(SggError, match="already holds a run"):
        run_here(data, tmp_path, flags=flags)


def test_checkpoints_without_their_pointer_are_not_overwritten(data, trained, tmp_path):
    (stopped_copy(trained, tmp_path) / "last_checkpoint").unlink()
    with pytest.raises(SggError, match="already holds a run"):
        run_here(data, tmp_path, f"train.init_checkpoint={tmp_path / 'model_0000003.pth'}")


def test_a_run_that_dies_while_saving_resumes(data, trained, tmp_path, monkeypatch):
    save = torch.save

    def fill_the_disk(content, path):
        if content["iteration"] == 3:
            Path(path).write_bytes(b"half")
            raise OSError("No space left on device")
        save(content, path)

    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(torch, "save", fill_the_disk)
        run_here(data, tmp_path, "train.checkpointer.period=2")
    assert [path.name for path in tmp_path.glob("*.pth")] == ["model_0000001.pth"]
    assert not (tmp_path / "model").exists()

    priors, step = [], SimpleTrainer.run_step

    def watched(trainer):
        priors.append(trainer.model.scorer.semantic.bias.clone())
        step(trainer)

    monkeypatch.setattr(SimpleTrainer, "run_step", watched)
    run_here(data, tmp_path, flags=["--resume"])
    saved = torch.load(tmp_path / "model_0000001.pth")["model"]["scorer.semantic.bias"]
    assert len(priors) == 4 and torch.equal(priors[0], saved)
    resumed, whole = (
        {row["iteration"]: row["lr"] for row in logged(output) if "lr" in row}
        for output in (tmp_path, trained)
    )
    assert resumed == pytest.approx(whole)
    torch.testing.assert_close(weights(tmp_path), weights(trained), rtol=0, atol=0)


def test_a_run_shorter_than_the_period_saves_before_its_end(trained):
    assert {"model_0000001.pth", "model_0000003.pth"} < {path.name for path in trained.iterdir()}


def test_max_to_keep_counts_the_checkpoints_from_before_a_resume(data, trained, tmp_path):
    stopped_copy(trained, tmp_path, "model_0000003.pth")
    (tmp_path / "model_best.pth").write_text("mine")
    run_here(data, tmp_path, "train.checkpointer.max_to_keep=2", flags=["--resume"])
    names = {path.stem.removeprefix("model_") for path in tmp_path.glob("*.pth")}
    assert names == {"0000003", "0000005", "final", "best"}


def test_the_config_for_own_data_saves_often_under_any_script():
    settings = load_config(ROOT / "configs/own_data/reldn.py").train
    assert settings.checkpointer.period <= settings.max_iter / 10


def test_a_run_resumes_from_its_own_config_yaml(trained, tmp_path):
    config = stopped_copy(trained, tmp_path, "model_0000003.pth") / "config.yaml"
    options = ["--config-file", str(config), "--resume", f"train.output_dir={tmp_path}"]
    run(default_argument_parser().parse_args(options))
    torch.testing.assert_close(weights(tmp_path), weights(trained), rtol=0, atol=0)


def test_a_config_with_detectron2s_loaders_and_no_seed_resumes_exactly(data, tmp_path):
    stock = [
        f"dataloader.{part}._target_=detectron2.data.build_detection_{part}_loader"
        for part in ("train", "test")
    ]
    overrides = *stock, "train.seed=-1", "train.max_iter=3", "train.eval_period=2"
    run_here(data, tmp_path / "whole", *overrides)
    resumed = stopped_copy(tmp_path / "whole", tmp_path / "resumed", "model_0000000.pth")
    run_here(data, resumed, *overrides, "dataloader.train.num_workers=2", flags=["--resume"])
    torch.testing.assert_close(weights(resumed), weights(tmp_path / "whole"), rtol=0, atol=0)


def test_overrides_take_effect_on_resume(data, trained, tmp_path):
    overrides = [
        *("optimizer.lr=1e-5", "optimizer.weight_decay=0.5", "model.contrastive.margin=0.3"),
        "optimizer.params.lr_factors={scorer.*:0}",
    ]
    run_here(
        data, stopped_copy(trained, tmp_path, "model_0000003.pth"), *overrides, flags=["--resume"]
    )
    before, after = (torch.load(tmp_path / f"model_{name}.pth") for name in ("0000003", "final"))
    optimizer = after["trainer"]["optimizer"]
    settings = {(group["initial_lr"], group["weight_decay"]) for group in optimizer["param_groups"]}
    assert settings == {(1e-5, 0.5), (1e-5, 0), (0, 0.5), (0, 0)}
    assert max(state["step"] for state in optimizer["state"].values()) == 6
    change = {
        name: (after["model"][name] - old).abs().max() for name, old in before["model"].items()
    }
    assert not any(change[name] for name in after["run"]["parameter_names"] if "scorer" in name)
    assert 0 < max(change[name] for name in after["run"]["parameter_names"]) < 1e-4


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.seed=1", r"cannot apply train.seed=1 \(it was 0\)"),
        ("train.init_checkpoint=other.pth", "cannot apply train.init_checkpoint"),
        ("optimizer._target_=torch.optim.Adam", "cannot apply optimizer._target_"),
        ("model.counts=null", "cannot apply model.counts"),
        ("optimizer.lr=1e-5", "cannot apply optimizer.lr"),  # no iteration is left
        ("train.max_iter=4", "the run has done 6"),
    ],
)
def test_an_override_that_resuming_would_ignore_is_refused(data, trained, override, message):
    before = contents(trained)
    with pytest.raises(SggError, match=message):
        run_here(data, trained, override, flags=["--resume"])
    assert contents(trained) == before


def test_a_run_of_the_first_release_resumes(data, trained, tmp_path):
    """It listed no files, and its checkpoints have no entry "run"."""
    stopped_copy(trained, tmp_path)
    for manifest in tmp_path.rglob(".sgg-files"):
        manifest.unlink()
    checkpoint = torch.load(tmp_path / "model_0000001.pth")
    del checkpoint["run"]
    torch.save(checkpoint, tmp_path / "model_0000001.pth")
    edited = (tmp_path / "config.yaml").read_text() + "# edited"
    (tmp_path / "config.yaml").write_text(edited)
    for key in ("train.init_checkpoint", "optimizer._target_"):
        with pytest.raises(SggError, match=f"cannot apply {key}"):
            run_here(data, tmp_path, f"{key}=other", flags=["--resume"])
    with pytest.raises(SggError, match="other parameter groups"):
        run_here(data, tmp_path, "optimizer.params.lr_factors={scorer.*:2}", flags=["--resume"])
    run_here(data, tmp_path, flags=["--resume"])
    torch.testing.assert_close(weights(tmp_path), weights(trained), rtol=0, atol=0)
    assert (tmp_path / "config.before-resume.yaml").read_text() == edited


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        *[(name, ["--resume"]) for name in ("model_final.pth", "model_0000001.pth", "inference")],
        *[(name, []) for name in ("config.yaml", "log.txt", "metrics.json", "model/notes.txt")],
        *[(f"inference/{name}", []) for name in ("graphs.jsonl", "coco_instances_results.json")],
        *[(name, ["--eval-only"]) for name in ("config.yaml", "inference/report.json")],
    ],
)
def test_a_users_file_stops_the_run_before_it_starts(data, trained, tmp_path, name, flags):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(SggError, match=r"another train\.output_dir"):
        run_here(data, tmp_path, f"train.init_checkpoint={trained / 'model'}", flags=flags)
    assert {text for text in contents(tmp_path).values() if text} == {b"mine"}


def test_a_users_file_in_the_model_folder_survives_a_longer_run(data, trained, tmp_path):
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    (tmp_path / "model/README.md").write_text("mine")
    with pytest.raises(SggError, match=r"README\.md: the file exists"):
        run_here(data, tmp_path, "train.max_iter=7", flags=["--resume"])
    (tmp_path / "model/README.md").unlink()
    run_here(data, tmp_path, "train.max_iter=7", flags=["--resume"])
    assert torch.load(tmp_path / "model_final.pth")["iteration"] == 6


def test_a_second_run_in_a_busy_folder_is_refused(data, tmp_path, monkeypatch):
    monkeypatch.setattr(SimpleTrainer, "run_step", lambda _: run_here(data, tmp_path))
    with pytest.raises(SggError, match="another run is writing"):
        run_here(data, tmp_path)


@pytest.mark.parametrize("resume", [True, False])
def test_scoring_in_a_runs_folder_leaves_the_run(data, trained, tmp_path, resume):
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    before, single = contents(tmp_path), data.with_name("first.jsonl")
    single.write_text(data.read_text().splitlines()[0])
    source = [] if resume else [f"train.init_checkpoint={tmp_path / 'model'}"]
    test, flags = f"dataloader.test.dataset.names={single}", ["--eval-only", *["--resume"] * resume]
    run_here(data, tmp_path, test, *source, flags=flags)
    assert (tmp_path / "eval_only/inference/graphs.jsonl").read_text().count("\n") == 1
    if resume:
        assert recalls(tmp_path) == recalls(tmp_path / "eval_only")
        assert (
            (tmp_path / "metrics.json")
            .read_bytes()
            .startswith(before.pop(tmp_path / "metrics.json"))
        )
    assert before.items() <= contents(tmp_path).items()


def test_a_truncated_photo_is_skipped_and_still_scored(data, tmp_path, monkeypatch):
    data = shutil.copytree(data.parent, tmp_path / "data") / data.name
    photo = data.with_name("0.png")
    photo.write_bytes(photo.read_bytes()[:5000])
    monkeypatch.chdir(tmp_path)
    run_here(data, "20270102", "train.max_iter=3")
    report = json.loads((tmp_path / "20270102/inference/report_predcls.json").read_text())
    assert (report["images"], report["images_without_predictions"]) == (3, ["0.png"])


def test_detectron2s_own_script_gives_the_same(data, tmp_path):
    # Each in a new process: this one may round otherwise, and Adam magnifies that.
    for name, script in dict(stock=STOCK_SCRIPT, own=SCRIPT).items():
        done = run_apart(script, *command(data, tmp_path / name))
        assert done.returncode == 0, done.stderr
    torch.testing.assert_close(weights(tmp_path / "stock"), weights(tmp_path / "own"))
    assert recalls(tmp_path / "stock") == pytest.approx(recalls(tmp_path / "own"))


def test_an_error_is_one_line(data, tmp_path):
    done = run_apart(SCRIPT, *command(data, tmp_path, "train.max_itr=1"))
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "did you mean train.max_iter?" in done.stderr


def test_an_error_in_the_training_loop_of_spawned_processes_is_a_message(data, tmp_path):
    config = tmp_path / "strangers.py"
    config.write_text(
        "from sgg_plugin.model_zoo import get_config\n"
        "globals().update(get_config('quick/reldn.py'))\n"
        "model.detector.names = [str(number) for number in range(100)]\n"
        "model.detector.rcnn.roi_heads.num_classes = 100\n"
    )
    done = run_apart(SCRIPT, *command(data, tmp_path, flags=["--num-gpus=2", f"--config={config}"]))
    assert done.returncode == 1 and "Traceback" not in done.stdout + done.stderr
    assert "error: the detector knows none of the classes" in done.stderr


@pytest.mark.parametrize("launcher", ["torchrun", "detectron2"])
def test_two_processes_train_and_score_as_one_does(data, tmp_path, launcher):
    if launcher == "torchrun":
        torchrun = "-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2"
        done = run_apart(*torchrun.split(), SCRIPT, *command(data, tmp_path / "two"))
    else:
        done = run_apart(SCRIPT, *command(data, tmp_path / "two", flags=["--num-gpus", "2"]))
    assert done.returncode == 0, done.stderr
    assert "World size: 2" in done.stdout
    source = f"train.init_checkpoint={tmp_path / 'two/model'}"
    run_here(data, tmp_path / "one", source, flags=["--eval-only"])
    assert recalls(tmp_path / "two") == pytest.approx(recalls(tmp_path / "one"))
    assert recalls(tmp_path / "one")["predcls/R@100"] > 0
    if launcher == "detectron2":
        resumed = stopped_copy(tmp_path / "two", tmp_path / "resumed", "model_0000003.pth")
        done = run_apart(SCRIPT, *command(data, resumed, flags=["--num-gpus", "2", "--resume"]))
        assert done.returncode == 0, done.stderr
        torch.testing.assert_close(weights(resumed), weights(tmp_path / "two"))


def test_two_machines_score_a_single_image_and_resume_only_from_one_checkpoint(data, tmp_path):
    single = data.with_name("single.jsonl")
    single.write_text(data.read_text().splitlines()[0])

    def on_both(*flags):
        with socket.create_server(("127.0.0.1", 0)) as free:
            flags += ("--num-machines=2", f"--dist-url=tcp://127.0.0.1:{free.getsockname()[1]}")

        def machine(rank):
            test, own = f"dataloader.test.dataset.names={single}", f"--machine-rank={rank}"
            return run_apart(SCRIPT, *command(data, tmp_path / rank, test, flags=[own, *flags]))

        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(machine, "01"))

    for done in on_both():
        assert done.returncode == 0, done.stderr
    assert (tmp_path / "0/inference/graphs.jsonl").read_text().count("\n") == 1
    for done in on_both("--resume"):
        assert done.returncode == 1 and "resume from different checkpoints" in done.stderr
