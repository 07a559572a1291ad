"""One module a format. None imports another; what they share is in the package above.

Each has `recognise(source)` and `read(source, **options)`. It may also have `BOX_ORDER`, the order
that it assumes; `EXTENDS`, the formats whose `recognise` accepts its files too; and `write` with
`HOLDS`, which make it a target of `convert`. A target holds the further fields of the levels
("image", "object", "relation") in its `RESERVED_KEYS`, except under the names listed there.
A target of several JSON files has `documents` in place of `write`.
"""
