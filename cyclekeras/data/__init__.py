"""Readers, data sets and batching. None of it needs Keras."""

from cyclekeras.data.array_shards import read_array_shards
from cyclekeras.data.arrays import read_array, write_array
from cyclekeras.data.corpus import Entry, Text
from cyclekeras.data.corpus_files import read_graphs, read_pairs, read_texts
from cyclekeras.data.corpus_shards import read_corpus_shards
from cyclekeras.data.graph_tensors import read_graph_tensors
from cyclekeras.data.streams import Stream
from cyclekeras.data.toy_corpus import toy_corpus
from cyclekeras.data.toys import eight_gaussians, pinwheel
from cyclekeras.data.webnlg import load_webnlg, unpair

__all__ = [
    "Entry",
    "Stream",
    "Text",
    "eight_gaussians",
    "load_webnlg",
    "pinwheel",
    "read_array",
    "read_array_shards",
    "read_corpus_shards",
    "read_graph_tensors",
    "read_graphs",
    "read_pairs",
    "read_texts",
    "toy_corpus",
    "unpair",
    "write_array",
]
