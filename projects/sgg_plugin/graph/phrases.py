"""What the forms of one predicate have in common."""

import re


def stem(phrase: str) -> str:
    """What "sit on", "sits on" and "sitting on" share."""
    first_word, _, rest = phrase.partition(" ")
    first_word = re.sub(r"(?<=\w\w)(ing|es|s|e)$", "", first_word)
    first_word = re.sub(r"(\w)\1$", r"\1", first_word)
    return f"{first_word} {rest}"
