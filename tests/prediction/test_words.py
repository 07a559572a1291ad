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
        ("ride".encode("utf-16"), "UTF-8"),
        (b"\n", "no name"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    (tmp_path / "words").write_bytes(content)
    with pytest.raises(SggError, match=message):
        read_words(tmp_path / "words")


def test_a_mistyped_path_is_not_taken_for_a_word():
    with pytest.raises(SggError, match="No such file"):
        read_words("predicats.txt")
