"""The architectures that write stories, by their names in `model.architecture`."""

from common.nn.model import Model
from etrica_jax.models.etrica import Etrica
from etrica_jax.models.gpt2 import Gpt2
from etrica_jax.models.plan_and_write import PlanAndWrite

ARCHITECTURES: dict[str, type[Model]] = {
    "etrica": Etrica,
    "gpt2": Gpt2,
    "plan_and_write": PlanAndWrite,
}
