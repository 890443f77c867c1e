"""SmolVLM from its equations, in float64, one token and one head at a time."""

import numpy as np


def _softmax(scores):
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def photo_tokens(base, pixels):
    sizes, name = base.sizes, "model.vision_model"

    def affine(x, part):
        weight = base.tensor(f"{part}.weight").astype(float)
        return x @ weight.reshape(len(weight), -1).T + base.tensor(f"{part}.bias")

    def norm(x, part):
        normal = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)
        return normal * base.tensor(f"{part}.weight") + base.tensor(f"{part}.bias")

    p, side = sizes.patch_size, sizes.image_size // sizes.patch_size
    planes = (pixels / 127.5 - 1).transpose(2, 0, 1)
    patches = [planes[:, y * p :, x * p :][:, :p, :p].ravel() for y, x in np.ndindex(side, side)]
    x = affine(np.array(patches), f"{name}.embeddings.patch_embedding")
    x += base.tensor(f"{name}.embeddings.position_embedding.weight")
    for number in range(sizes.vision_layers):
        layer = f"{name}.encoder.layers.{number}"
        normal = norm(x, f"{layer}.layer_norm1")
        parts = (affine(normal, f"{layer}.self_attn.{part}_proj") for part in "qkv")
        heads = zip(*(np.split(each, sizes.vision_heads, 1) for each in parts), strict=True)
        mixed = np.hstack([_softmax(q @ k.T / np.sqrt(k.shape[1])) @ v for q, k, v in heads])
        x += affine(mixed, f"{layer}.self_attn.out_proj")
        h = affine(norm(x, f"{layer}.layer_norm2"), f"{layer}.mlp.fc1")
        gelu = h / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (h + 0.044715 * h**3)))
        x += affine(gelu, f"{layer}.mlp.fc2")
    grid, n = norm(x, f"{name}.post_layernorm").reshape(side, side, -1), sizes.shuffle
    squares = [grid[y * n :, x * n :][:n, :n].ravel() for y, x in np.ndindex(side // n, side // n)]
    return squares @ base.tensor("model.connector.modality_projection.proj.weight").T


def log_probabilities(base, adapter, tokens, s_names):
    """Returns [T, vocabulary], where token t goes through W + U S V with the S of `s_names[t]`."""
    sizes, x = base.sizes, base.embed(tokens).astype(float)
    width, first = sizes.head_width, sizes.layers - adapter.factored_layers

    def norm(x, part):
        scale = base.tensor(f"model.text_model.{part}.weight")
        return x / np.sqrt((x**2).mean(-1, keepdims=True) + sizes.epsilon) * scale

    def dense(x, layer, place, *parts):
        names = [f"model.text_model.layers.{layer}.{part}_proj.weight" for part in parts]
        w, n = np.vstack([base.tensor(name) for name in names]), 4 * (layer - first) + place
        if layer < first:
            return x @ w.T
        u, v = (adapter.shared[f"{part}/{n}"].astype(float) for part in "uv")
        own = [w + v @ adapter.s[name][n] @ u if name else w for name in s_names]
        return np.array([matrix @ row for matrix, row in zip(own, x, strict=True)])

    def rotated(head):
        rates = sizes.rope_theta ** (-np.arange(0, width, 2) / width)
        turn = np.exp(1j * np.outer(np.arange(len(head)), rates))
        turned = (head[:, : width // 2] + 1j * head[:, width // 2 :]) * turn
        return np.hstack([turned.real, turned.imag])

    for layer in range(sizes.layers):
        normal = norm(x, f"layers.{layer}.input_layernorm")
        qkv = dense(normal, layer, 0, "self_attn.q", "self_attn.k", "self_attn.v")
        heads, mixed = np.split(qkv, qkv.shape[1] // width, 1), []
        for head in range(sizes.heads):
            key = sizes.heads + head * sizes.key_value_heads // sizes.heads
            scores = rotated(heads[head]) @ rotated(heads[key]).T / np.sqrt(width)
            causal = np.where(np.tri(len(x)), scores, -np.inf)
            mixed.append(_softmax(causal) @ heads[key + sizes.key_value_heads])
        x += dense(np.hstack(mixed), layer, 1, "self_attn.o")
        normal = norm(x, f"layers.{layer}.post_attention_layernorm")
        gate, up = np.split(dense(normal, layer, 2, "mlp.gate", "mlp.up"), 2, 1)
        x += dense(gate / (1 + np.exp(-gate)) * up, layer, 3, "mlp.down")
    return np.log(_softmax(norm(x, "norm") @ base.tensor("lm_head.weight").T))
