"""A table as Markdown, LaTeX and CSV. A system's name stays text in each."""

import csv
import io
import re
from collections.abc import Sequence

from common.scoring.report.tables import Table

_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
    # At the start of a row, these would be read as part of the line break before it.
    **{"[": "{[}", "]": "{]}", "*": "{*}"},
}


def markdown_text(raw: str) -> str:
    entities = raw.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", entities)


def markdown(tables: Sequence[Table]) -> str:
    lines, text = [], markdown_text
    for table in tables:
        rows = [["System", *table.headings], ["---", *["---:"] * len(table.headings)]]
        rows += [
            [text(row.name), *(f"{c.value}{text(c.stars)} {c.interval}".strip() for c in row.cells)]
            for row in table.rows
        ]
        lines += [f"### {table.title}", "", *(f"| {' | '.join(row)} |" for row in rows)]
        lines += ["", text(table.note), ""]
    return "\n".join(lines)


def latex(tables: Sequence[Table]) -> str:
    def text(raw: str) -> str:
        return raw.translate(str.maketrans(_LATEX))

    def line(cells: Sequence[str]) -> str:
        return " & ".join(cells) + r" \\"

    lines = [r"% Needs \usepackage{booktabs,graphicx}"]
    for table in tables:
        lines += [r"\begin{table*}", r"\centering", r"\resizebox{\linewidth}{!}{%"]
        lines += [rf"\begin{{tabular}}{{l{'c' * len(table.headings)}}}", r"\toprule"]
        lines += [line(["System", *table.headings]), r"\midrule"]
        for row in table.rows:
            values = [c.value + (f"$^{{{c.stars}}}$" if c.stars else "") for c in row.cells]
            lines.append(line([text(row.name), *values]))
            if any(cell.interval for cell in row.cells):
                lines.append(line(["", *(rf"{{\scriptsize {c.interval}}}" for c in row.cells)]))
        lines += [r"\bottomrule", r"\end{tabular}}"]
        lines += [rf"\caption{{{text(f'{table.title}. {table.note}')}}}", r"\end{table*}", ""]
    return "\n".join(lines)


def spreadsheet(tables: Sequence[Table]) -> str:
    """A line for each figure."""
    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["table", "system", "kind", "score", "value", "interval", "p"])
    for table in tables:
        for row in table.rows:
            name = re.sub(r"^(?=\s*[=+\-@])", "'", row.name)  # Or it is run as a formula.
            for heading, cell in zip(table.headings, row.cells, strict=True):
                if cell.value != "-":
                    writer.writerow([table.title, name, row.kind, heading, *cell])
    return file.getvalue().removesuffix("\n")
