import pytest

from cyclekeras.graph_text.pretrained.checkpoints import load_encoder

SLOW = [
    "google-bert/bert-base-cased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "google-t5/t5-small",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
]


@pytest.fixture(
    scope="session",
    params=[
        "sentence-transformers/all-MiniLM-L6-v2",
        *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW),
    ],
)
def published(request):
    """A name on Hugging Face, its backbone and its tokenizer's description."""
    return request.param, *load_encoder(request.param)
