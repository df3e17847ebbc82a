"""The models and their presets."""
