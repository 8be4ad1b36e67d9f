import jax
import jax.numpy as jnp
from etils import epath

from common.training.checkpoints import Checkpoints


def test_the_best_and_the_latest_are_kept_across_a_restart(tmp_path):
    def state(step):
        return {"params": {"w": jnp.full(3, step)}, "optimizer": {"count": jnp.int32(step)}}

    for losses in ({1: 3.0, 2: 1.0, 3: 2.0}, {4: 4.0, 5: 2.5}):
        with Checkpoints(epath.Path(tmp_path)) as checkpoints:
            for step, loss in losses.items():
                checkpoints.save(step, state(step), loss)
    abstract = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=x.sharding), state(0)
    )
    with Checkpoints(epath.Path(tmp_path)) as checkpoints:
        assert checkpoints.best_params(abstract["params"])["w"].tolist() == [2, 2, 2]
        assert checkpoints.latest(abstract)["optimizer"]["count"] == 5
    assert sorted(path.name for path in tmp_path.iterdir() if path.name.isdigit()) == ["2", "5"]
