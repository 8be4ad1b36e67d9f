"""The architectures that write stories, by their names in `model.architecture`."""

from common.nn.model import Model
from etrica_jax.models.etrica import Etrica

ARCHITECTURES: dict[str, type[Model]] = {
    "etrica": Etrica,
}
