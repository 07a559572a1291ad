import json

from PIL import Image

from sgg_plugin import read_annotations
from sgg_plugin.cli import main
from tests.formats import samples
from tests.formats.samples import save


def test_inspect_prints_json(tmp_path, capsys):
    assert main(["inspect", str(samples.psg(tmp_path, [12])), "--json", "--split", "test"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert [report[key] for key in ("format", "images", "objects", "relations")] == ["psg", 1, 2, 1]
    assert report["problems"][0]["kind"] == "missing-photo"


def test_inspect_draws_with_and_without_photos(tmp_path):
    samples.photos(tmp_path / "images")
    path = samples.jsonl(tmp_path)
    save(path, path.read_text().replace("11.jpg", "../../gone.jpg").replace("hat", "$\\\\frac{$"))
    assert main(["inspect", str(path), "--draw", str(tmp_path / "out")]) == 0
    pictures = sorted((tmp_path / "out").glob("[!.]*"))
    assert [path.name for path in pictures] == ["001-12.jpg", "002-gone.jpg", "frequencies.png"]
    assert all(len(Image.open(path).getcolors(2**20)) > 100 for path in pictures)


def test_convert_says_what_is_lost(tmp_path, capsys):
    assert main(["convert", str(samples.psg(tmp_path)), str(tmp_path / "out.csv")]) == 0
    printed = capsys.readouterr()
    assert "2 images, 5 objects and 4 relations" in printed.out
    assert "cannot hold the 1 crowd flags" in printed.err
    assert read_annotations(tmp_path / "out.csv").format == "table"


def test_a_failure_is_one_message(tmp_path, capsys):
    assert main(["convert", str(save(tmp_path / "bad.json", "{")), str(tmp_path / "out")]) == 1
    assert capsys.readouterr().err.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_a_glob_of_two_tables_replaces_neither(tmp_path, capsys):
    train = samples.table(tmp_path).rename(tmp_path / "train.csv")
    before = train.read_text()
    arguments = [
        "convert",
        str(save(tmp_path / "test.csv", before.replace("hat", "cap"))),
        str(train),
    ]
    assert (main(arguments), train.read_text()) == (1, before)
    assert "--overwrite" in capsys.readouterr().err
    assert main([*arguments, "--overwrite"]) == 0
    assert "cap" in train.read_text()


def test_a_plot_never_replaces_a_photo_even_of_an_excluded_image(tmp_path):
    samples.photos(tmp_path)
    skipped = save(tmp_path / "skip.jsonl", {"file_name": "12.jpg"})
    arguments = ["inspect", str(samples.jsonl(tmp_path)), "--exclude", str(skipped), "--overwrite"]
    for photo in (tmp_path / "11.jpg", tmp_path / "12.jpg"):
        before = photo.read_bytes()
        assert (main([*arguments, "--plot", str(photo)]), photo.read_bytes()) == (1, before)
