"""Conditionals and networks, usable in any Keras model."""

from cyclekeras.layers.bernoulli import Bernoulli
from cyclekeras.layers.categorical import Categorical
from cyclekeras.layers.column_scaling import ColumnScaling
from cyclekeras.layers.conditional import Conditional
from cyclekeras.layers.entity_tagger import EntityTagger
from cyclekeras.layers.gaussian import Gaussian
from cyclekeras.layers.graph_encoder import GraphAttention, GraphEncoder
from cyclekeras.layers.latent_mixture import LatentMixture
from cyclekeras.layers.relation_classifier import RelationClassifier
from cyclekeras.layers.sylvester_flow import SylvesterFlow
from cyclekeras.layers.t5 import T5
from cyclekeras.layers.t5_writer import T5Writer
from cyclekeras.layers.text_decoder import TextDecoder
from cyclekeras.layers.text_encoder import BiLSTM, TextEncoder
from cyclekeras.layers.tfgnn_encoder import TFGNNEncoder
from cyclekeras.layers.tfgnn_import import tfgnn_scope
from cyclekeras.layers.word_embedding import WordEmbedding

__all__ = [
    "T5",
    "Bernoulli",
    "BiLSTM",
    "Categorical",
    "ColumnScaling",
    "Conditional",
    "EntityTagger",
    "Gaussian",
    "GraphAttention",
    "GraphEncoder",
    "LatentMixture",
    "RelationClassifier",
    "SylvesterFlow",
    "T5Writer",
    "TFGNNEncoder",
    "TextDecoder",
    "TextEncoder",
    "WordEmbedding",
    "tfgnn_scope",
]
