"""Keras layers that know no model.

Shape letters, here and above: B sentences, T steps, N real words (padding left out), V vocabulary,
S styles, E embedding width, H hidden width, F feature width, K beams.
"""
