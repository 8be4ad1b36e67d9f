"""A table as Markdown, LaTeX and CSV. A system's name stays text in each."""

import csv
import io
import re
from collections.abc import Sequence

from common.scoring.report.cells import Cell
from common.scoring.report.tables import Table

_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
    # At the start of a row, these would be read as part of the line break before it.
    **{"[": "{[}", "]": "{]}", "*": "{*}"},
    **{"↑": r"$\uparrow$", "↓": r"$\downarrow$", "†": r"$^\dagger$", "±": r"$\pm$"},
    **{"▲": r"$^{\bigtriangleup}$", "▼": r"$^{\bigtriangledown}$"},
}


def markdown_text(raw: str) -> str:
    entities = raw.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", entities)


def markdown(tables: Sequence[Table], warnings: Sequence[str]) -> str:
    def figure(cell: Cell) -> str:
        value = f"**{cell.value}**" if cell.is_best else cell.value
        return " ".join(filter(None, [value + cell.mark, cell.spread, cell.interval]))

    lines, text = [], markdown_text
    for warning in warnings:
        lines += [f"> Warning: {text(warning)}", ""]
    for table in tables:
        rows = [["System", *(column.label for column in table.columns)]]
        rows.append(["---", *["---:"] * len(table.columns)])
        rows += [[text(row.label), *map(figure, row.cells)] for row in table.rows]
        lines += [f"### {table.title}", "", *(f"| {' | '.join(row)} |" for row in rows)]
        lines += ["", text(" ".join(table.notes)), ""]
    return "\n".join(lines)


def latex(tables: Sequence[Table], warnings: Sequence[str]) -> str:
    def text(raw: str) -> str:
        return re.sub(r'"([^"]*)"', r"``\1''", raw.translate(str.maketrans(_LATEX)))

    def line(cells: Sequence[str]) -> str:
        return " & ".join(cells) + r" \\"

    def figure(cell: Cell) -> str:
        value = rf"\textbf{{{cell.value}}}" if cell.is_best else cell.value
        return value + text(f"{cell.mark} {cell.spread}".rstrip())

    lines = [r"% Needs \usepackage{booktabs,graphicx}", *(f"% Warning: {x}" for x in warnings)]
    for table in tables:
        lines += [r"\begin{table*}", r"\centering", r"\resizebox{\linewidth}{!}{%"]
        lines += [rf"\begin{{tabular}}{{l{'c' * len(table.columns)}}}", r"\toprule"]
        lines += [line(["System", *(text(column.label) for column in table.columns)]), r"\midrule"]
        for row in table.rows:
            lines.append(line([text(row.label), *map(figure, row.cells)]))
            if any(cell.interval for cell in row.cells):
                lines.append(line(["", *(rf"{{\scriptsize {c.interval}}}" for c in row.cells)]))
        lines += [r"\bottomrule", r"\end{tabular}}"]
        caption = " ".join([f"{table.title}.", *table.notes])
        lines += [rf"\caption{{{text(caption)}}}", r"\end{table*}", ""]
    return "\n".join(lines)


def spreadsheet(tables: Sequence[Table]) -> str:
    """Returns CSV with a line for each figure."""
    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    # Scripts may read these by position, so a new one goes at the end.
    writer.writerow(
        "table system kind score value interval p seeds sd direction best verdict".split()
    )
    for table in tables:
        for row in table.rows:
            name = re.sub(r"^(?=\s*[=+\-@])", "'", row.name)  # Or it is run as a formula.
            for column, cell in zip(table.columns, row.cells, strict=True):
                if cell.value != "-":
                    line = [table.title, name, row.kind, column.heading, cell.value, cell.interval]
                    best = "yes" if cell.is_best else ""
                    more = [cell.p, row.seeds, cell.sd, column.direction, best, cell.verdict]
                    writer.writerow([*line, *more])
    return file.getvalue().removesuffix("\n")
