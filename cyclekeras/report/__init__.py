"""One self-contained web page about a run."""

from cyclekeras.report.page import write_report

__all__ = ["write_report"]
