"""The `cyclekeras` command. Nothing here imports Keras before the flags are checked."""
