"""JAX's arrays as operands, and dot_general against JAX's own."""

import einkern
import jax
import jax.numpy as jnp
import numpy as np
import pytest

jax.config.update("jax_num_cpu_devices", 2)

NUMBERS = (((3, 0), (1, 2)), ((2,), (0,)))


@pytest.mark.parametrize(
    ("dtype", "preferred"),
    [
        (jnp.float32, None),
        (jnp.bfloat16, None),
        (jnp.bfloat16, jnp.float32),
        (jnp.int8, jnp.int32),
        (jnp.complex64, None),
    ],
)
def test_dot_general_is_jaxs(dtype, preferred):
    rng = np.random.default_rng(0)
    a, b = (jnp.asarray(rng.uniform(0, 99, shape), dtype) for shape in [(2, 5, 3, 7), (3, 7, 2, 4)])
    expected = jax.lax.dot_general(a, b, NUMBERS, preferred_element_type=preferred)
    actual = einkern.dot_general(a, b, NUMBERS, preferred_element_type=preferred)
    assert actual.dtype == expected.dtype
    tolerance = 2**-7 if expected.dtype == jnp.bfloat16 else 1e-6
    np.testing.assert_allclose(actual.astype("c8"), expected.astype("c8"), rtol=tolerance)


def test_an_array_is_neither_copied_nor_written():
    array = jnp.ones((5, 5))
    assert einkern.transpose(array).ctypes.data == array.unsafe_buffer_pointer()
    with pytest.raises(ValueError, match="read-only"):
        einkern.matmul(array, array, out=array)


def test_a_value_being_differentiated_is_refused():
    with pytest.raises(TypeError):
        jax.grad(lambda x: einkern.einsum("i,i", x, x))(jnp.ones(3))


def test_a_sharded_array_is_read():
    mesh = jax.sharding.Mesh(np.array(jax.devices("cpu")), ("rows",))
    values = np.arange(12, dtype="f4").reshape(4, 3)
    sharded = jax.device_put(values, jax.NamedSharding(mesh, jax.P("rows")))
    with pytest.raises(BufferError):
        sharded.__dlpack__()
    np.testing.assert_array_equal(einkern.einsum("ij,kj", sharded, sharded), values @ values.T)


def test_an_expression_outlives_the_deletion_of_its_array():
    array = jnp.arange(1e6)
    expr = einkern.lazy(array)[-1]
    array.delete()
    assert jnp.zeros(10**6).sum() == 0 and expr.eval() == 999_999
