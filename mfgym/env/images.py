"""Users' pictures as first frames."""

import os
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from mfgym.data.episode import fit_picture

MAX_PIXELS = 80_000_000
_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF", "AVIF")
_DECODER_ERRORS = (OSError, SyntaxError, ValueError, RuntimeError, Image.DecompressionBombError)


def read_image(image: object, height: int, width: int) -> np.ndarray:
    """A path or a uint8 array as uint8 RGB, cropped about its centre and scaled to the frame."""
    if isinstance(image, str | os.PathLike):
        picture = _open(Path(image).expanduser())
    elif isinstance(image, np.ndarray):
        if image.dtype != np.uint8 or image.ndim < 2 or image.shape[2:] not in ((), (3,), (4,)):
            raise ValueError(
                "an image array must be uint8 with shape (height, width) or (height, width, 3 or "
                f"4), not {image.dtype} {image.shape}"
            )
        _check_size("the image array", *image.shape[:2])
        picture = Image.fromarray(image)
    else:
        raise ValueError(f"image must be a path or a NumPy array, not {type(image).__name__}")
    return fit_picture(np.asarray(picture.convert("RGB")), (height, width))


def _open(path: Path) -> Image.Image:
    with path.open("rb") as file:
        try:
            opened = Image.open(file, formats=_FORMATS)
            _check_size("it", opened.height, opened.width)
            picture = ImageOps.exif_transpose(opened)
        except Image.UnidentifiedImageError as error:
            raise ValueError(f"{path} is not an image ({', '.join(_FORMATS)})") from error
        except _DECODER_ERRORS as error:
            raise ValueError(f"cannot read the image {path}: {error}") from error
    if picture.mode.startswith("I;16"):  # converting would clip 16-bit grey, not scale it
        return Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    if picture.mode in ("I", "F"):  # nothing says what value is white
        raise ValueError(f"{path} has 32-bit grey levels; save it with 8 or 16")
    return picture


def _check_size(name: str, height: int, width: int) -> None:
    if not 0 < height * width <= MAX_PIXELS:
        raise ValueError(f"{name} is {width}x{height}; images may have 1 to {MAX_PIXELS:,} pixels")
