import subprocess
import sys

import jax
import numpy as np

from common.base.compiling import program


def test_a_program_on_a_gpu_gets_options_that_this_xla_knows(monkeypatch):
    """XLA refuses an unknown option on any platform."""
    jit, given = jax.jit, []

    def watched(function, **options):
        given.append(options["compiler_options"])
        return jit(function, **options)

    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(jax, "jit", watched)
    repeat = program(0)(lambda times, x: x.repeat(times))
    assert [repeat(times, np.array([7])).tolist() for times in (1, 2)] == [[7], [7, 7]]
    [options] = given
    assert (options["xla_gpu_enable_triton_gemm"], options["xla_gpu_autotune_level"]) == (False, 0)


def test_defining_a_program_leaves_the_platform_open():
    """Hosts are joined, and a platform is chosen, only after the imports."""
    script = "import jax; from common.base.compiling import program; program()(abs); "
    script += "jax.config.update('jax_num_cpu_devices', 3); print(jax.device_count())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "3\n"
