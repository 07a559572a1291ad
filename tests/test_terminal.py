import pytest

from sgg_plugin.terminal import printable, printable_lines


@pytest.mark.parametrize("control", "\x1b\x07\x08\r\n\x7f\x9b\u2028\u202e\udc80\uffff", ids=ascii)
def test_what_a_terminal_would_obey_becomes_a_space(control):
    assert printable(f"a{control}b") == "a b"


@pytest.mark.parametrize("name", ["杯子", "می\u200cرود", "👩\u200d🌾", "a\xa0b", "C:\\a"])
def test_names_in_any_script_stay_whole(name):
    assert printable(name) == name


def test_a_message_keeps_its_lines():
    assert printable_lines("a\x1b[2J\n  b\r") == "a [2J\n  b "
