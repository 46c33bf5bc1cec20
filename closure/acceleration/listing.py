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
    Op.TRANSFER: "{pairs} entries from {a}",
    Op.LOAD: "{pairs} shared numbers",
    Op.LOAD_GRADIENT: "{pairs} entries from {a}",
    Op.CORRELATE: "correlate({a}): {rows} rows of {pairs} taps",
    Op.CORRELATE_GRADIENT: "correlate({a}, {b}): {rows} rows of {pairs} taps",
}


def describe(binary: Binary) -> str:
    """One line for each instruction, after its length. s12 is address 12 of the scratch area, and f12 of the frame."""
    layout = binary.layout
    ports = ", ".join(f"{name} s{getattr(layout, name)}" for name in ("carry", "inputs", "result", "outputs"))
    lines = [f"scratch {layout.scratch_size}, frame {layout.frame_size}; {ports}"]
    edges = (0, layout.forward, layout.backward, layout.end)
    for title, first, last in zip(("constants:", "forward:", "backward:"), edges, edges[1:], strict=False):
        lines += [title] * (first < last)
        lines += [_line(Row(*binary.rows[i].tolist()), *binary.scalars[i].tolist()) for i in range(first, last)]
    return "\n".join(lines)


def _line(row: Row, alpha: float, beta: float) -> str:
    op = Op(row.op)
    out, a, b = (f"f{~address}" if address < 0 else f"s{address}" for address in (row.out, row.a, row.b))
    formula = _FORMULAS.get(op, f"{op.name.lower()}({{a}})")
    text = formula.format(a=a, b=b, alpha=alpha, beta=beta + 0, pairs=row.pairs, rows=row.rows)
    to_gradient = op in (Op.LOAD_GRADIENT, Op.CORRELATE_GRADIENT)
    target = "gradient +=" if to_gradient else f"{out} {'+=' if row.accumulate else '='}"
    return f"{row.length or row.pairs:8}  {target} {text}"
