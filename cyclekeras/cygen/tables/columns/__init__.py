"""The types of column: how cells become values and bins, and how bins become cells again.

Values are float64, which JAX lacks by default. So a method that takes `xp` computes with NumPy, or
with the export's stand-in for it, and not with `keras.ops`.
"""
