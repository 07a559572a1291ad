"""One module a format. None imports another; what they share is in the package above.

Each has `recognise(source)` and `read(source, **options)`. It may also have:

- `BOX_ORDER`, the order that it assumes;
- `EXTENDS`, the formats whose `recognise` accepts its files too;
- `READS_FOLDERS`, if a folder with a file an image may stand for the file;
- `HOLDS` and `write`, which make it a target of `convert`. A target of several files has
  `documents` in place of `write`, which gives JSON values or bytes by path;
- `RESERVED_KEYS`: a target holds the further fields of these levels ("image", "object",
  "relation"), except under the names listed there.
"""
