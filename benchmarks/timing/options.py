"""The flags that the cases read."""

from absl import flags

DTYPE = flags.DEFINE_enum("dtype", "float32", ["float32", "mixed_bfloat16"], "Of the networks.")
XLA = flags.DEFINE_bool("xla", None, "Train with XLA or without, whatever the model's default.")
RUN = flags.DEFINE_string("run", None, "A graph-text run to query, in place of a brief training.")
T5_RUN = flags.DEFINE_string(
    "t5_run", None, "A T5 run. Untrained, T5 writes texts that are too long."
)
QUICK = flags.DEFINE_bool("quick", False, "Repeat nothing. It shows only that the cases run.")
