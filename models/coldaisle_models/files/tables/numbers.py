"""Numbers as people write them: 0,42 and 1 234,5 and 393 W."""

from collections.abc import Sequence

import polars as pl

from coldaisle_models.files.tables.table import LINE, Table

_NO_VALUE = r"(?i)^(n/?a|#n/a|#nv|null|undefined|none|nil|no reading|unknown|\\n|\?|[-–—]+)$"
_GROUPING = r"[\s'\u2019]"
_EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
"""1,234 and 1.234 are a little over one in some countries, and over a thousand in others."""
_GROUPED = {
    ",": r"^[-+]?[1-9]\d{0,2}((,\d{3})+\.\d*|(,\d{3}){2,})$",
    ".": r"^[-+]?[1-9]\d{0,2}((\.\d{3})+,\d*|(\.\d{3}){2,})$",
    _GROUPING: rf"^[-+]?[1-9]\d{{0,2}}({_GROUPING}\d{{3}})+([.,]\d*)?$",
}


class Numbers:
    """Reads the numeric columns of one batch, which together show its decimal mark."""

    def __init__(self, table: Table, batch: pl.DataFrame, columns: Sequence[str]) -> None:
        self._table = table
        self._batch = batch
        self._columns = columns

    def read(self, column: str, *, unit: str = "", thousands: bool = True) -> pl.Series:
        """Floats, null where there is no value.

        `unit` is a pattern that may follow the number. Without `thousands`, no value is that
        large, so 1,234 needs no second thought.
        """
        text = self._batch[column]
        values = text.cast(pl.Float64, strict=False)
        plain = values.null_count() == text.null_count()
        if not plain:
            text = text.str.replace(rf"(?i)(\d)\s*(?:{unit})$", "$1").str.replace("−", "-")
            values = to_floats(text)
            wrong = values.is_null() & ~text.str.contains(_NO_VALUE)
            self._table.refuse(
                self._batch, column, wrong, "is not a number. Correct it, or leave it empty."
            )
        if thousands and not (plain and self._table.separator == ","):
            self._refuse_ambiguous(column, text)
        return values

    def _refuse_ambiguous(self, column: str, text: pl.Series) -> None:
        doubtful = text.str.contains(_EITHER_WAY)
        if not doubtful.any():
            return
        if mark := self._decimal_mark():
            doubtful &= ~text.str.contains(mark, literal=True)
        if doubtful.any():
            line, value = self._batch.select(LINE, text).filter(doubtful).row(0)
            whole, decimal = value[:-4] + value[-3:], f"{value[:-4]}.{value[-3:]}0"
            problem = f"could be {whole} or {float(decimal):g}. Write {whole} or {decimal}."
            raise self._table.cell_error(line, column, value, problem)

    def _decimal_mark(self) -> str | None:
        cells = pl.concat([self._batch[name] for name in self._columns])
        telling = cells.filter(~cells.str.contains(_EITHER_WAY))
        marks = set(telling.str.extract(r"^[-+]?\d*([.,])\d+\s*%?$").drop_nulls().unique())
        if not marks and self._table.separator != ";":
            return "."
        return marks.pop() if len(marks) == 1 else None


def to_floats(text: pl.Series) -> pl.Series:
    """Null where the text is no number. A lone point or comma is the decimal mark."""
    for mark, pattern in _GROUPED.items():
        grouped = text.str.contains(pattern).fill_null(False)
        if grouped.any():
            text = text.str.replace_all(mark.replace(".", r"\."), "").zip_with(grouped, text)
    return text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
