"""Trains a small Flax model. Nothing here is hloc's: `JAX_PLATFORMS=hloc python train.py` runs it on hloc's plugin."""

from __future__ import annotations

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax


class Classifier(nn.Module):  # type: ignore[misc]
    @nn.compact  # type: ignore[untyped-decorator]
    def __call__(self, images: jax.Array) -> Any:
        features = nn.max_pool(nn.relu(nn.Conv(8, (3, 3))(images)), (2, 2), (2, 2))
        features = nn.Dropout(0.1, deterministic=False)(nn.LayerNorm()(features.reshape(len(images), -1)))
        return nn.Dense(4)(features)


def main() -> None:
    data_key, key = jax.random.split(jax.random.key(0))
    images = jax.random.normal(data_key, (256, 8, 8, 1))
    # Which quarter of the image is brightest.
    labels = jnp.argmax(images.reshape(-1, 2, 4, 2, 4).sum((2, 4)).reshape(-1, 4), axis=1)
    model, optimizer = Classifier(), optax.adam(1e-2)

    def loss(parameters: Any, key: jax.Array) -> Any:
        logits = model.apply(parameters, images, rngs={"dropout": key})
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    def update(parameters: Any, state: Any, step: int) -> tuple[Any, Any, jax.Array]:
        value, gradients = jax.value_and_grad(loss)(parameters, jax.random.fold_in(key, step))
        updates, state = optimizer.update(gradients, state)
        return optax.apply_updates(parameters, updates), state, value

    parameters = jax.jit(model.init)(key, images)
    state, compiled = optimizer.init(parameters), jax.jit(update, donate_argnums=(0, 1))
    for step in range(101):
        parameters, state, value = compiled(parameters, state, step)
        if step % 25 == 0:
            print(f"step {step:3} on {jax.default_backend()}: loss {value:.4f}")


if __name__ == "__main__":
    main()
