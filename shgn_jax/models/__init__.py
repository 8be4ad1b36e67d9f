"""The architectures that write endings, by their names in `model.architecture`."""

from common.nn.model import Model
from shgn_jax.models.shgn import Shgn

ARCHITECTURES: dict[str, type[Model]] = {
    "shgn": Shgn,
}
