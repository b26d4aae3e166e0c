"""Where content comes from."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from clubhaul.api.model import Model, rules, union

ImageRef = Annotated[str, Field(min_length=1, max_length=1000)]


class ImageSource(Model):
    ref: ImageRef
    """The image, with a tag or a digest."""


class Source(Model):
    model_config = ConfigDict(json_schema_extra=rules(*union("type", {"Image": "image"})))

    type: Literal["Image"]
    image: ImageSource | None = None

    @classmethod
    def of_image(cls, ref: str) -> "Source":
        return cls(type="Image", image=ImageSource(ref=ref))
