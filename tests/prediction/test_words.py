import pytest

from sgg_plugin.errors import SggError
from sgg_plugin.prediction.words import read_words


def test_a_list_on_the_command_line():
    assert read_words(" ride,sit  on,,ride，骑") == ("ride", "sit on", "骑")


@pytest.mark.parametrize(
    "text",
    ["ride\nsit on", "\ufeffride\r\n\r\n sit on \r\n", '"ride";\n"sit on";', '["ride", "sit on"]'],
)
def test_a_file(tmp_path, text):
    path = tmp_path / "words"
    path.write_bytes(text.encode())
    assert read_words(str(path)) == ("ride", "sit on")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"1": "ride"}', "not a JSON list"),
        (b'["ride", 2]', "not a JSON list"),
        (b"ride\n1,hold", "line 2"),
        (b"ride\0\0\1", "not a list of names"),
        (b"\n", "no name"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    (tmp_path / "words").write_bytes(content)
    with pytest.raises(SggError, match=message):
        read_words(tmp_path / "words")


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_file_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "words").write_text("à côté de\r\nsur", encoding=encoding)
    assert read_words(tmp_path / "words") == ("à côté de", "sur")


def test_a_mistyped_path_is_not_taken_for_a_word():
    with pytest.raises(SggError, match="No such file"):
        read_words("predicats.txt")
