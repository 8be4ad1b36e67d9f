"""The architectures that write endings, by their names in `model.architecture`."""

from common.nn.model import Model
from shgn_jax.models.hlstm import Hlstm
from shgn_jax.models.ie_msa import IeMsa
from shgn_jax.models.mgcn_dp import MgcnDp
from shgn_jax.models.plan_and_write import PlanAndWrite
from shgn_jax.models.seq2seq import Seq2Seq
from shgn_jax.models.shgn import Shgn
from shgn_jax.models.t_cvae import TCvae
from shgn_jax.models.transformer import Transformer

ARCHITECTURES: dict[str, type[Model]] = {
    "shgn": Shgn,
    "seq2seq": Seq2Seq,
    "transformer": Transformer,
    "hlstm": Hlstm,
    "ie_msa": IeMsa,
    "t_cvae": TCvae,
    "plan_and_write": PlanAndWrite,
    "mgcn_dp": MgcnDp,
}
