import jax
import jax.numpy as jnp
import pytest

from common.ahead_of_time.kernels import Hlo, Kernel
from common.ahead_of_time.targets import CARDS, Target
from common.base.errors import UserError

TEXT = """HloModule step

%fused (a: bf16[4,8], b: bf16[8,2]) -> f32[4,2] {
  %a = bf16[4,8]{1,0} parameter(0)
  %b = bf16[8,2]{1,0} parameter(1)
  ROOT %dot.1 = f32[4,2]{1,0} dot(%a, %b), lhs_contracting_dims={1}, rhs_contracting_dims={0}
}

%body (state: (pred[10])) -> (pred[10]) {
  %state = (pred[10]{0}) parameter(0)
  %mask = pred[10]{0} get-tuple-element(%state), index=0
  %copy.1 = pred[10]{0} copy(%mask)
  ROOT %next = (pred[10]{0}) tuple(%copy.1)
}

ENTRY %main (x: bf16[4,8], y: bf16[8,2], z: (pred[10])) -> f32[2,2] {
  %x = bf16[4,8]{1,0} parameter(0)
  %y = bf16[8,2]{1,0} parameter(1)
  %z = (pred[10]{0}) parameter(2)
  %gemm = f32[4,2]{1,0} fusion(%x, %y), kind=kCustom, calls=%fused, metadata={op_name="a/b"}
  %loop = (pred[10]{0}) while(%z), condition=%c, body=%body, backend_config={"known_trip_count":{"n":"3"}}
  ROOT %call = (f32[2,2]{1,0}, s8[5]{0}) custom-call(%gemm, %gemm), custom_call_target="__cublas$gemm", backend_config={"lhs_contracting_dimensions":["0"]}
}
"""  # noqa: E501


def test_kernels_and_bytes_worked_by_hand():
    copy = Kernel("%copy.1", 10 + 10, None, 0)
    assert Hlo(TEXT).kernels() == [
        Kernel("a/b", 32 + 64 + 32, "bf16", 2 * 4 * 8 * 2),
        *[copy] * 3,
        Kernel("%call", 16 + 5 + 32 + 32, "f32", 2 * 2 * 4 * 2),
    ]
    assert Hlo(TEXT).kernels_of_a_round() == [copy]


def test_the_flops_of_a_compiled_product_are_xlas_own():
    compiled = jax.jit(jnp.matmul).lower(jnp.ones((3, 4, 8)), jnp.ones((3, 8, 5))).compile()
    assert sum(kernel.flops for kernel in Hlo(compiled.as_text()).kernels()) == 2 * 3 * 4 * 8 * 5


@pytest.mark.parametrize("name", ["h100", "h100:0", "h100:2x2", "rtx:1", "v5e:4", ""])
def test_a_wrong_name_lists_the_cards(name):
    with pytest.raises(UserError, match="the cards are h100, a100, l4, t4"):
        Target.named(name, "jit")


def test_a_card_holds_the_share_that_jax_takes(monkeypatch):
    t4 = Target(None, CARDS["t4"])
    assert t4.holds(10 * 2**30) and not t4.holds(12 * 2**30) and not t4.has_bfloat16
    monkeypatch.setenv("XLA_PYTHON_CLIENT_MEM_FRACTION", "0.9")
    assert t4.holds(12 * 2**30)
