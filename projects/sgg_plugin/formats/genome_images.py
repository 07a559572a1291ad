"""Visual Genome's list of images, `image_data.json`, which raw files and VG150 share."""

from .builder import GraphBuilder
from .source import Id, Record, Source, plain_id

FOLDERS = ["VG_100K", "VG_100K_2", "images/VG_100K", "images/VG_100K_2", "images2/VG_100K_2"]


class Image(Record):
    """An entry of `image_data.json`, and what the entries of the other files begin with."""

    image_id: Id | None = None
    id: Id | None = None
    file_name: str | None = None
    filename: str | None = None
    width: float | None = None
    height: float | None = None

    def key(self, source: Source) -> Id:
        """The image's id, whichever name the file's version gives it."""
        image_id = self.id if self.image_id is None else self.image_id
        if image_id is None:
            raise source.error("the key `image_id` is missing")
        return plain_id(image_id)

    def builder(self, source: Source) -> GraphBuilder:
        """A builder with the image's name, size and id. Later messages name the image."""
        image_id = self.key(source)
        source.record = f"image {image_id}"
        name = self.file_name or self.filename or f"{image_id}.jpg"
        return GraphBuilder(source, name, self.width, self.height, image_id)
