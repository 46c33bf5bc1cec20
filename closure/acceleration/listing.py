"""A program as text."""

from closure.acceleration.assembly import Binary
from closure.acceleration.instructions import Op, Row

_FORMULAS = {
    Op.ZERO: "0",
    Op.AFFINE: "{alpha:g} {a} + {beta:g}",
    Op.COMBINE: "{alpha:g} {a} + {beta:g} {b}",
    Op.PRODUCT: "{alpha:g} {a} * {b}",
    Op.QUOTIENT: "{alpha:g} {a} / {b}",
    Op.MASK: "{alpha:g} {a} where {b}",
    Op.GATE: "{alpha:g} {a} * {b} where {b}",
    Op.SIGNED: "{alpha:g} {a} * sign({b})",
    Op.TANH_SLOPE: "{a} * (1 - {b}^2)",
    Op.SIGMOID_SLOPE: "{a} * (1 - {b}) * {b}",
    Op.LESS: "{a} < {b}",
    Op.LESS_EQUAL: "{a} <= {b}",
    Op.EQUAL: "{a} == {b}",
    Op.MAXIMUM: "maximum({a}, {b})",
    Op.POWER: "{a}^{beta:g}",
    Op.GELU_SLOPE: "{a} * gelu'({b})",
    Op.TRANSPOSE: "transpose({a}): {rows} rows",
    Op.FOURIER: "fourier({a}): {rows} arrays",
    Op.TRANSFER: "{pairs} entries from {a}",
    Op.LOAD: "shared numbers",
    Op.LOAD_GRADIENT: "{a}",
    Op.CORRELATE: "correlate({a}): {rows} rows of {pairs} taps",
    Op.WINOGRAD: "winograd({a}): {rows} rows of {pairs} taps",
    Op.WINOGRAD_GRADIENT: "winograd({a}, {b}): {rows} rows of {pairs} taps",
    Op.CORRELATE_GRADIENT: "correlate({a}, {b}): {rows} rows of {pairs} taps",
}


def describe(binary: Binary) -> str:
    """One line for each instruction, after its length. s12 is address 12 of the scratch area, and f12 of the frame."""
    layout = binary.layout
    ports = ", ".join(f"{name} s{getattr(layout, name)}" for name in ("carry", "inputs", "result", "outputs"))
    lines = [f"scratch {layout.scratch_size}, frame {layout.frame_size}; {ports}"]
    for title, first, last in (("forward:", 0, layout.backward), ("backward:", layout.backward, layout.end)):
        lines += [title] * (first < last) + [_line(Row(*row)) for row in binary.rows[first:last].tolist()]
    return "\n".join(lines)


def _line(row: Row) -> str:
    op = Op(row.op)
    out, a, b = (f"f{~address}" if address < 0 else f"s{address}" for address in (row.out, row.a, row.b))
    formula = _FORMULAS.get(op, f"{op.name.lower()}({{a}})")
    text = formula.format(a=a, b=b, alpha=row.alpha, beta=row.beta + 0, pairs=row.entries, rows=row.rows)
    to_gradient = op >= Op.LOAD_GRADIENT
    target = "gradient +=" if to_gradient else f"{out} {'+=' if row.accumulate else '='}"
    has_runs = row.entries > 1 and (op < Op.TRANSPOSE or op in (Op.LOAD, Op.LOAD_GRADIENT))
    return f"{row.length or row.entries:8}  {target} {text}" + f", in {row.entries} runs" * has_runs
