"""Any text as LaTeX that needs no package, and the frames of tables and figures."""

import re
import unicodedata
from collections.abc import Sequence

WORDS = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\textquotedblright{}",
    "`": r"\textasciigrave{}",
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # after \\ they would be its options
}
SYMBOLS = {
    "PLUS-MINUS SIGN": "pm", "MULTIPLICATION SIGN": "times", "LESS-THAN OR EQUAL TO": "leq", "INFINITY": "infty",
    "GREATER-THAN OR EQUAL TO": "geq", "NOT EQUAL TO": "neq", "ALMOST EQUAL TO": "approx", "NABLA": "nabla",
    "PARTIAL DIFFERENTIAL": "partial", "RIGHTWARDS ARROW": "to", "LEFTWARDS ARROW": "gets", "SQUARE ROOT": "surd",
    "MIDDLE DOT": "cdot", "MICRO SIGN": "mu", "INCREMENT": "Delta", "TILDE OPERATOR": "sim", "DAGGER": "dagger",
    "DOUBLE DAGGER": "ddagger",
}  # fmt: skip
CAPITALS = ("GAMMA", "DELTA", "THETA", "LAMBDA", "XI", "PI", "SIGMA", "UPSILON", "PHI", "PSI", "OMEGA")
LIKE_LATIN = {"RHO": "P", "ETA": "H", "CHI": "X"}  # the other capitals look like the first letter of their name
ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
BUILT_IN = "\xdf\xf8\xd8\xe6\xc6\u0153\u0152\u0142\u0141\u0131\xb0\xa7\u2013\u2014\u2018\u2019\u201c\u201d\u2026\u20ac"
SCRIPTS = {"<super>": "textsuperscript", "<sub>": "textsubscript"}
DOCUMENT = r"""\documentclass{article}
\usepackage[%smargin=15mm]{geometry}
\usepackage{graphicx}
\pagestyle{empty}
\begin{document}
%s
\end{document}
"""
TABLE = r"""\begin{table}[htbp]
\centering
\caption{%s}
\medskip
\renewcommand{\arraystretch}{1.2}
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%%
\begin{tabular}{%s}
\hline
%s
\hline
%s
\hline
\end{tabular}}

\medskip
\begin{minipage}{\linewidth}
\footnotesize
%s
\end{minipage}
\end{table}
"""
FIGURE = r"""\begin{figure}[htbp]
\centering
\includegraphics[width=0.7\linewidth]{%s}
\caption{%s}
\end{figure}
"""


def escaped(text: str) -> str:
    """A character that LaTeX's standard fonts lack is written as its code, such as (U+4E2D)."""
    return re.sub("-(?=-)", "-{}", "".join(map(_spelled, unicodedata.normalize("NFC", text))))


def _spelled(character: str) -> str:
    name, (base, *marks) = unicodedata.name(character, ""), list(unicodedata.normalize("NFD", character))
    if character.isascii() or character in BUILT_IN:
        return WORDS.get(character, character)
    if name in SYMBOLS or name == "MINUS SIGN":
        return f"$\\{SYMBOLS[name]}$" if name in SYMBOLS else "$-$"
    if script := SCRIPTS.get(unicodedata.decomposition(character).partition(" ")[0]):
        return f"\\{script}{{{escaped(unicodedata.normalize('NFKC', character))}}}"
    if base.isascii() and len(marks) == 1 and marks[0] in ACCENTS:
        return f"\\{ACCENTS[marks[0]]}{{{base}}}"
    if (
        greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", name)
        if "\u0391" <= character <= "\u03c9"
        else None
    ):
        letter = greek[2].replace("LAMDA", "LAMBDA")
        if greek[1] == "SMALL":
            return "$o$" if letter == "OMICRON" else f"$\\{letter.lower()}$"
        return f"$\\{letter.title()}$" if letter in CAPITALS else LIKE_LATIN.get(letter, letter[0])
    return f"(U+{ord(character):04X})"


def table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]], notes: Sequence[str]) -> str:
    """A float that needs the package graphicx, and shrinks to the line if it is wider."""
    first, *rest = (" & ".join(map(escaped, row)) + r" \\" for row in (header, *rows))
    return TABLE % (escaped(title), "l" * len(header), first, "\n".join(rest), "\n\n".join(map(escaped, notes)))


def figure(file: str, caption: str) -> str:
    return FIGURE % (file, escaped(caption))


def document(body: str, landscape: bool = False) -> str:
    return DOCUMENT % ("landscape," * landscape, body)
