"""What settles a file that has two fair readings."""

import dataclasses
import re

from cyclekeras.errors import InputError


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """Answers to the readers' questions. Each is a flag of the same name.

    A file that leaves no doubt is read as it is, so one set of answers serves several files.

    Attributes:
        header: Whether a first row that may be either holds names rather than data.
        decimal: The decimal mark, "." or ",", of a table whose numbers fit both.
        resize: The size that all images of a folder get, as "WxH" or "N".
        sheet: The sheet to read from a workbook that has several.
        language: The language of the labels and texts to take from RDF, such as "de".

    >>> _ = open("sales.tsv", "w").write("units\\n1.200\\n950\\n")
    >>> ck.data.read_array("sales.tsv", options=ck.data.ReadOptions(decimal=",")).values.tolist()
    [[1200.0], [950.0]]
    """

    header: bool | None = None
    decimal: str | None = None
    resize: str | None = None
    sheet: str | None = None
    language: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal is . or , and not {self.decimal!r}")
        if self.resize is not None and not re.fullmatch(r"[1-9]\d*(x[1-9]\d*)?", str(self.resize)):
            raise InputError(f"--resize is a size such as 64x48 or 64, and not {self.resize!r}")


NO_OPTIONS = ReadOptions()
