"""The SavedModel of a graph and text model. It needs TensorFlow."""
