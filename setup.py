"""Package metadata. The bounds are the oldest and newest series that the tests have run on."""

from pathlib import Path

from setuptools import find_packages, setup

setup(
    name="cyclekeras",
    version="0.2.1",
    description="Keras models made of two conditionals in a cycle: CycleCVAE and CyGen",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    packages=find_packages(include=["cyclekeras*"]),
    package_data={"cyclekeras": ["py.typed", "report/page.html"]},
    python_requires=">=3.11",
    install_requires=[
        "absl-py>=2.5,<3",
        "defusedxml>=0.7,<0.8",
        "filelock>=4.7,<5",
        "jinja2>=3.1,<4",
        "keras>=3.15,<3.17",
        "matplotlib>=3.11,<4",
        # TensorFlow 2.22 does not import on NumPy 2.6, which Python 3.12 would get.
        "numpy>=2.4,<2.6",
        "pillow>=13,<14",
        "rapidfuzz>=4.0,<5",
        "rdflib>=7.6,<8",
        "regex>=2026.12",
        "sacrebleu>=2.6,<3",
        "scikit-learn>=1.9,<2",
        "scipy>=1.17,<2",
        "tensorboard>=2.22,<2.23",
        "tensorflow>=2.22,<2.23",
        "tensorflow-probability>=0.25,<0.26",
        "threadpoolctl>=3.8,<4",
        "tqdm>=4.70,<5",
        # TensorFlow Probability imports these two without declaring them.
        "setuptools",
        "tf-keras>=2.22,<2.23",
    ],
    extras_require={
        "t5": [
            "huggingface_hub>=2.9,<3",
            "keras-nlp>=0.32,<0.33",
            # keras-nlp 0.32 does not import on Keras 3.16.
            "keras<3.16",
            "safetensors>=0.8,<0.9",
            "sentencepiece>=0.2,<0.3",
        ],
        # Unbounded, resolvers go back to ancient releases of Beam to keep the newest NumPy.
        "gnn": ["tensorflow-gnn>=1.0.3,<1.1", "apache-beam>=2.79"],
        "metrics": ["nltk>=3.10,<4", "pycocoevalcap>=1.2,<2"],
        "jax": ["jax>=0.10,<0.12"],
        "dev": ["hypothesis", "import-linter", "mypy", "pdoc", "pytest", "pytest-xdist", "ruff"],
        # The independent programs that the tests compare ours with, or read our files with.
        "reference": [
            "tensorflow-serving-api>=2.21,<3",
            "torch==2.13.0",
            "transformers>=5.27,<6",
        ],
    },
    entry_points={"console_scripts": ["cyclekeras=cyclekeras.cli.main:main"]},
)
