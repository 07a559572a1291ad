"""What the forms of one name have in common."""

import re


def plain_form(name: str) -> str:
    """What "Sitting_on" and "sitting on" share."""
    return name.replace("_", " ").lower()


def stem(phrase: str) -> str:
    """What "sit on", "sits on" and "sitting on" share."""
    first_word, _, rest = phrase.partition(" ")
    first_word = re.sub(r"(?<=\w\w)(ing|es|s|e)$", "", first_word)
    first_word = re.sub(r"(\w)\1$", r"\1", first_word)
    return f"{first_word} {rest}"
