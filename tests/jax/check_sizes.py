"""JAX's symbolic shapes through the package, beside JAX at each size."""

import re
from pathlib import Path

import hloc
import jax
import jax.numpy as jnp
import numpy as np

rows, columns = jax.export.symbolic_shape("rows, columns")
numbers = np.random.RandomState(0)


@jax.custom_vjp
def clipped(x):
    return x


clipped.defvjp(lambda x: (x, None), lambda _, slope: (jnp.clip(slope, -0.01, 0.01),))


def loss(x, pairs):
    scores = jax.nn.log_softmax(clipped(x) @ x.T) * jax.lax.stop_gradient(x.sum(1))
    pooled = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (3, 2), (2, 2), "SAME")
    return jax.nn.relu(scores + 1).mean() + pooled.sum() + jnp.cumsum(pairs.reshape(-1, 2).sum(1) * x[0]).max(), scores[
        1:
    ]


examples = [jax.ShapeDtypeStruct(shape, "float32") for shape in ((rows, columns), (2 * columns,))]
compiled = hloc.compile(loss, *examples, grad=(0, 1), sizes={"rows": 20, "columns": (2, 9)})
for height, width in [(1, 2), (7, 5), (20, 9)]:
    inputs = [numbers.randn(*shape).astype("float32") for shape in ((height, width), (2 * width,))]
    wanted = jax.value_and_grad(loss, (0, 1), has_aux=True)(*inputs)
    for got, right in zip(jax.tree.leaves(compiled(*inputs)), jax.tree.leaves(wanted), strict=True):
        np.testing.assert_allclose(got, right, rtol=1e-4, atol=1e-4, strict=True)


def failure(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except (hloc.Error, ValueError) as error:
        return str(error)
    raise AssertionError("it did not fail")


assert "1..20" in failure(compiled, np.ones((21, 2)), np.ones(4))
assert "HLOC_SIZE_MISMATCH" in failure(compiled, np.ones((2, 2)), np.ones(6))
assert "'columns'" in failure(hloc.compile, loss, *examples, sizes={"rows": 20})

manual = (Path(__file__).parents[2] / "docs/sizes.md").read_text()
exec(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[0])  # noqa: S102
