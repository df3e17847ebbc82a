"""Readers, data sets and batching. None of it needs Keras."""

from cyclekeras.data import gazetteer, linker, pieces
from cyclekeras.data.toy_corpus import toy_corpus
from cyclekeras.datasets.toys import eight_gaussians, pinwheel
from cyclekeras.graph_text.corpus import Entry, Fact, Text, Triple
from cyclekeras.graph_text.datasets.webnlg import load_webnlg, unpair
from cyclekeras.graph_text.files.readers import read_graphs, read_pairs, read_texts
from cyclekeras.graph_text.files.relations import read_relations
from cyclekeras.graph_text.files.shards import read_corpus_shards
from cyclekeras.graph_text.tfgnn.graph_tensors import read_graph_tensors
from cyclekeras.io.array_shards import read_array_shards
from cyclekeras.io.arrays import read_array
from cyclekeras.io.columns import read_table
from cyclekeras.io.options import ReadOptions
from cyclekeras.io.streams import Stream
from cyclekeras.io.writing import write_array

__all__ = [
    "Entry",
    "Fact",
    "ReadOptions",
    "Stream",
    "Text",
    "Triple",
    "eight_gaussians",
    "gazetteer",
    "linker",
    "load_webnlg",
    "pieces",
    "pinwheel",
    "read_array",
    "read_array_shards",
    "read_corpus_shards",
    "read_graph_tensors",
    "read_graphs",
    "read_pairs",
    "read_relations",
    "read_table",
    "read_texts",
    "toy_corpus",
    "unpair",
    "write_array",
]
