"""Conditionals and networks, usable in any Keras model."""

from cyclekeras.conditionals.base import Conditional
from cyclekeras.conditionals.bernoulli import Bernoulli
from cyclekeras.conditionals.categorical import Categorical
from cyclekeras.conditionals.column_scaling import ColumnScaling
from cyclekeras.conditionals.gaussian import Gaussian
from cyclekeras.conditionals.gaussian_mixture import GaussianMixture
from cyclekeras.cygen.flow.layer import SylvesterFlow
from cyclekeras.cygen.mixture import LatentMixture
from cyclekeras.graph_text.networks.word_embedding import WordEmbedding
from cyclekeras.graph_text.pretrained.encoder import PretrainedEncoder
from cyclekeras.graph_text.reading.entity_tagger import EntityTagger
from cyclekeras.graph_text.reading.fact_memory import FactMemory
from cyclekeras.graph_text.reading.lstm_encoder import LSTMEncoder
from cyclekeras.graph_text.reading.relation_classifier import RelationClassifier
from cyclekeras.graph_text.reading.relation_matcher import RelationMatcher
from cyclekeras.graph_text.reading.text_encoder import BiLSTM, TextEncoder
from cyclekeras.graph_text.t5.transformer import T5
from cyclekeras.graph_text.t5.writer import T5Writer
from cyclekeras.graph_text.tfgnn.encoder import TFGNNEncoder
from cyclekeras.graph_text.tfgnn.scope import tfgnn_scope
from cyclekeras.graph_text.writing.graph_encoder import GraphAttention, GraphEncoder
from cyclekeras.graph_text.writing.text_decoder import TextDecoder

__all__ = [
    "T5",
    "Bernoulli",
    "BiLSTM",
    "Categorical",
    "ColumnScaling",
    "Conditional",
    "EntityTagger",
    "FactMemory",
    "Gaussian",
    "GaussianMixture",
    "GraphAttention",
    "GraphEncoder",
    "LSTMEncoder",
    "LatentMixture",
    "PretrainedEncoder",
    "RelationClassifier",
    "RelationMatcher",
    "SylvesterFlow",
    "T5Writer",
    "TFGNNEncoder",
    "TextDecoder",
    "TextEncoder",
    "WordEmbedding",
    "tfgnn_scope",
]
