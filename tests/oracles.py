"""The papers' equations in plain NumPy, one sentence and one word at a time."""

import numpy as np

from mscap_tf.papers.vocabulary import START
from mscap_tf.training.checkpoints import named_variables


def weights_of(layer):
    return {name: value.numpy().astype(float) for name, value in named_variables(layer).items()}


def under(weights, prefix):
    return {
        k.removeprefix(prefix + "/"): v for k, v in weights.items() if k.startswith(prefix + "/")
    }


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    exponentials = np.exp(x - x.max())
    return exponentials / exponentials.sum()


def affine(w, name, x):
    return x @ w[f"{name}/kernel"] + w.get(f"{name}/bias", 0)


def lstm_step(from_input, recurrent, h, m, output_tanh=True):
    i, f, o, u = np.split(from_input + h @ recurrent, 4)
    m = sigmoid(f + 1) * m + sigmoid(i) * np.tanh(u)
    return sigmoid(o) * (np.tanh(m) if output_tanh else m), m


def gru(w, inputs, h):
    states = []
    for x in inputs:
        (z, r, u), (z_h, r_h, u_h) = (
            np.split(affine(w, "project", x), 3),
            np.split(h @ w["recurrent_kernel"], 3),
        )
        z = sigmoid(z + z_h)
        h = z * h + (1 - z) * np.tanh(u + sigmoid(r + r_h) * u_h)
        states.append(h)
    return np.array(states)


def photo_vector(w, features):
    return affine(w, "photo/project", (features - w["photo/mean"]) / w["photo/scale"])


class MSCap:
    """Eq. 1-3, with `W_l` and the LSTM's input weights as the single matrices of the paper."""

    def __init__(self, w, features, style):
        self.w, self.has_photo, self.style = w, features is not None, w["embeddings/styles"][style]
        self.h = self.m = np.zeros(len(w["lstm/recurrent_kernel"]))
        self.c_v = photo_vector(w, features) if self.has_photo else np.zeros_like(self.h)

    def step(self, embedding):
        w, w_t = self.w, np.concatenate([embedding, self.style])
        from_input = w_t @ np.vstack([w["lstm/project/kernel"], w["style_to_lstm/kernel"]])
        from_input += w["lstm/project/bias"]
        self.h, self.m = lstm_step(from_input, w["lstm/recurrent_kernel"], self.h, self.m)
        w_l = np.vstack([w[f"gate/from_{part}/kernel"] for part in ("word", "sentence", "hidden")])
        l_t = sigmoid(np.concatenate([w_t, self.c_v, self.h]) @ w_l + w["gate/from_sentence/bias"])
        c_l = l_t * np.tanh(self.m)
        evidence = np.tanh(affine(w, "gate/gate_hidden", np.concatenate([c_l, self.h])))
        self.g = sigmoid(affine(w, "gate/gate_output", evidence))[0] if self.has_photo else 1.0
        c = self.g * c_l + (1 - self.g) * self.c_v
        return affine(w, "head", np.concatenate([c, self.h]))


def mscap_logits(w, features, style, words):
    model = MSCap(w, features, style)
    return np.array([model.step(w["embeddings/words"][word]) for word in [START, *words[:-1]]])


def to_gates(w, x, style):
    """NIC's input weights, or StyleNet's Eq. 8-12 if they are factored."""
    if "lstm/u" not in w:
        return affine(w, "lstm/project", x)
    factors = zip(
        np.split(w["lstm/v/kernel"], 4, 1), w[f"lstm/s/{style}"], w["lstm/u"], strict=True
    )
    return np.hstack([x @ v @ s @ u for v, s, u in factors]) + w["lstm/bias"]


def inject_logits(w, features, style, words, output_tanh, styled_start):
    photo = to_gates(w, photo_vector(w, features), style if styled_start else 0)
    h = m = np.zeros(len(w["lstm/recurrent_kernel"]))
    logits = []
    for gates in [photo, *(to_gates(w, x, style) for x in w["words"][[START, *words[:-1]]])]:
        h, m = lstm_step(gates, w["lstm/recurrent_kernel"], h, m, output_tanh)
        logits.append(affine(w, "head", h))
    return np.array(logits[1:])


def highway_cnn(w, words, widths=(1, 2, 3, 4)):
    taps = iter(np.split(w["taps/kernel"], sum(widths), axis=1))
    padded = np.vstack([words, np.zeros((max(widths), words.shape[1]))])
    pooled = []
    for width, bias in zip(widths, np.split(w["bias"], len(widths)), strict=True):
        kernel = np.vstack([next(taps) for _ in range(width)])
        windows = np.array([padded[t : t + width].ravel() for t in range(len(words))])
        pooled.append(np.maximum(windows @ kernel + bias, 0).max(axis=0))
    x = np.concatenate(pooled)
    transform, candidate = np.split(affine(w, "highway", x), 2)
    t = sigmoid(transform)
    return affine(w, "head", t * np.maximum(candidate, 0) + (1 - t) * x)


def translator_logits(w, source, style, previous):
    units = len(w["encoder/recurrent_kernel"])
    encoded = gru(
        under(w, "encoder"), [np.concatenate([x, style]) for x in source], np.zeros(units)
    )
    logits = []
    for query in gru(under(w, "decoder"), previous, encoded[-1]):
        attention = softmax(encoded @ affine(w, "attention/score", query) / np.sqrt(units))
        combined = affine(w, "attention/combine", np.concatenate([attention @ encoded, query]))
        logits.append(affine(w, "head", np.tanh(combined)))
    return np.array(logits)


def negative_log_likelihood(logits, words):
    return -sum(np.log(softmax(row)[word]) for row, word in zip(logits, words, strict=True))


def grounded_logits(w, features, style, words):
    centred = features - w["mean"]
    seen = affine(w, "photo", centred / np.sqrt(np.mean(centred**2))) * features.any()
    style = w["styles"][style]
    h = m = np.zeros(len(seen))
    logits = []
    for word in [START, *words[:-1]]:
        gates = affine(w, "lstm/project", w["words"][word])
        gates += affine(w, "to_lstm", np.concatenate([np.tanh(seen), style]))
        h, m = lstm_step(gates, w["lstm/recurrent_kernel"], h, m)
        output = affine(w, "mix", np.concatenate([h, sigmoid(affine(w, "gate", h)) * seen]))
        logits.append(w["words"] @ (output + affine(w, "style_to_output", style)) + w["word_bias"])
    return np.array(logits)
