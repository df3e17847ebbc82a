"""The `extract` command, and what a run keeps for its RDF."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cyclekeras.cli.flags import Flags, reading_from, reading_of, refuse_flags
from cyclekeras.errors import InputError
from cyclekeras.graph_text.corpus import Fact, Triple
from cyclekeras.graph_text.files.readers import RDF_SUFFIXES, read_text_rows
from cyclekeras.graph_text.files.relations import read_relations
from cyclekeras.io.ownership import RDF_TERMS, read_mark
from cyclekeras.io.streams import is_pattern, shard_paths
from cyclekeras.io.text import read_text, suffix_of
from cyclekeras.training.runs.run import Run
from cyclekeras.training.storage import write_json


def extract(run: Run, path: str, flags: Flags) -> list[dict[str, Any]] | str:
    """One line for each text, or all the triples as RDF."""
    if flags["base"].present and flags.format == "json":
        raise InputError("--base goes with --format turtle or ntriples")
    options = reading_from(flags, run.settings)
    ids, texts = zip(*read_text_rows(path, options), strict=True)
    relations = read_relations(flags.relations, options) if flags.relations else None
    model = run.load()
    if not hasattr(model, "extract"):
        raise InputError(f"holds {type(model).__name__}, which only verbalises", run.folder)
    if hasattr(model, "facts"):
        lines = [*map(_line, model.facts(texts, relations, flags.threshold))]
    else:
        refuse_flags(flags, "relations threshold", "baseline")
        lines = [{"triples": triples} for triples in model.extract(texts)]
    if flags.format == "json":
        return with_ids(ids, lines)
    return _rdf(run, [triple for line in lines for triple in line["triples"]], flags)


def with_ids(ids: Sequence[Any], lines: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each line starts with its row's `id`, if that has one."""
    rows = zip(ids, lines, strict=True)
    return [line if id_ in (None, "") else {"id": id_} | line for id_, line in rows]


def keep_rdf_terms(run: Run) -> None:
    """If the run's graphs are RDF, keep what their names stand for: the file may move or change."""
    source = run.settings.get("graphs", "")
    paths = shard_paths(source) if is_pattern(source) else [source]
    paths, earlier = [p for p in paths if suffix_of(p) in RDF_SUFFIXES], run.settings.get("init")
    inherited = read_mark(Path(str(earlier)) / RDF_TERMS) if earlier else {}
    if paths or inherited:
        from cyclekeras.graph_text.files.rdf import Terms, parse_rdf  # Slow to import.

        terms = Terms(**inherited)
        for path in paths:
            parse_rdf(read_text(path), path, reading_of(run.settings).language, terms)
        write_json(run.folder / RDF_TERMS, vars(terms))


def _line(facts: Sequence[Fact]) -> dict[str, Any]:
    return {
        "triples": [fact.triple for fact in facts],
        "confidence": [round(fact.confidence, 6) for fact in facts],
        "evidence": [[fact.subject_span, fact.object_span] for fact in facts],
    }


def _rdf(run: Run, triples: Sequence[Triple], flags: Flags) -> str:
    from cyclekeras.graph_text.extraction.rdf import as_base, as_rdf
    from cyclekeras.graph_text.files.rdf import Terms

    terms = Terms(**read_mark(run.folder / RDF_TERMS))
    return as_rdf(triples, terms, as_base(flags.base), flags.format == "turtle")
