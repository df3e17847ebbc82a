"""Package metadata. A floor is the oldest release that the tests run on; a cap has its reason."""

from pathlib import Path

from setuptools import find_packages, setup

NOT_APPLE_SILICON = "platform_system != 'Darwin' or platform_machine != 'arm64'"

setup(
    name="cyclekeras",
    version="0.3.0",
    description="Keras models made of two conditionals in a cycle: CycleCVAE and CyGen",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    packages=find_packages(include=["cyclekeras*"]),
    package_data={"cyclekeras": ["py.typed", "report/page.html"]},
    python_requires=">=3.14",
    install_requires=[
        "absl-py>=2.5",
        "defusedxml>=0.7",
        "filelock>=4.7",
        "huggingface_hub>=2.9",
        "jinja2>=3.1",
        "keras>=3.15",
        "keras-nlp>=0.33",
        "matplotlib>=3.11",
        # TensorFlow 2.22 does not import on NumPy 2.6.
        "numpy>=2.5,<2.6",
        "pandas>=3.1",
        "pillow>=13.1",
        # 27 is the newest, but Beam, which the extra `gnn` brings, holds it at 26.
        "pyarrow>=26",
        "python-calamine>=0.12",
        "rapidfuzz>=4.1",
        "rdflib>=7.6",
        "regex>=2027.1",
        "sacrebleu>=2.6",
        "safetensors>=0.8",
        "scikit-learn>=1.10",
        "scipy>=1.18",
        "sentencepiece>=0.2.3",
        "tensorboard>=2.22",
        "tensorflow>=2.22",
        "tensorflow-probability>=0.25",
        "threadpoolctl>=3.8",
        "tqdm>=4.70",
        # TensorFlow Probability imports these two without declaring them.
        "setuptools",
        "tf-keras>=2.22",
    ],
    extras_require={
        # T5 needs only the core now. The name stays for those who install it.
        "t5": [],
        "gnn": [
            # On Apple silicon it asks for tensorflow-macos, which ended at 2.16. There, the extra
            # brings what it imports, and `extras.require` says how to add it without the rest.
            f"tensorflow-gnn>=1.0.3; {NOT_APPLE_SILICON}",
            # Without a floor, resolvers go back to ancient releases to keep the newest NumPy.
            f"apache-beam>=2.79; {NOT_APPLE_SILICON}",
            "ml-collections>=1.1",
        ],
        "metrics": ["nltk>=3.10", "pycocoevalcap>=1.2"],
        "jax": ["jax>=0.11"],
        "dev": [
            "hypothesis",
            "import-linter",
            "mypy>=2.5",
            "openpyxl",
            "pdoc",
            "pydot",
            "pytest",
            "pytest-xdist",
            "ruff>=0.17",
        ],
        # The independent programs that the tests compare ours with, or read our files with.
        "reference": ["tensorflow-serving-api>=2.21", "torch>=2.16", "transformers>=5.27"],
    },
    entry_points={"console_scripts": ["cyclekeras=cyclekeras.cli.main:main"]},
)
