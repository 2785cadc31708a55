"""Any text as ASCII that plain pdflatex sets, with no package and in any file's encoding."""

import re
import unicodedata

_TEXT = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*"},  # after \\ they would be its arguments
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"{\ttfamily\char34}",  # the usual font has no straight one
    **dict(
        zip(
            "ßæÆœŒøØłŁ",
            (f"\\{x}{{}}" for x in ["ss", "ae", "AE", "oe", "OE", "o", "O", "l", "L"]),
            strict=True,
        )
    ),
    "\u2013": r"\textendash{}",
    "\u2014": r"\textemdash{}",
    "\u2018": r"\textquoteleft{}",
    "\u2019": r"\textquoteright{}",
    "\u201c": r"\textquotedblleft{}",
    "\u201d": r"\textquotedblright{}",
}
_SIGNS = {
    "±": r"\pm",
    "≥": r"\geq",
    "≤": r"\leq",
    "≠": r"\neq",
    "≈": r"\approx",
    "\xd7": r"\times",
    "·": r"\cdot",
    "→": r"\rightarrow",
    "←": r"\leftarrow",
    "∞": r"\infty",
    "°": r"^\circ",
    "\u2212": "-",
    **{raised: f"^{plain}" for raised, plain in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-", strict=True)},
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
# TeX has no commands for the Greek letters that look like Latin ones.
_GREEK_AS_LATIN = {
    **dict(
        zip(["Alpha", "Beta", "Epsilon", "Zeta", "Eta", "Iota", "Kappa"], "ABEZHIK", strict=True)
    ),
    **dict(zip(["Mu", "Nu", "Omicron", "Rho", "Tau", "Chi", "omicron"], "MNOPTXo", strict=True)),
}


def as_latex(text: str) -> str:
    """A letter of a script that TeX's fonts lack is spelled out, as U+4E2D."""
    letters = list(unicodedata.normalize("NFC", text))
    parts = list(map(_letter, letters))
    for place in range(len(letters) - 1):
        if re.fullmatch(r"[-!?`',][-`',]", letters[place] + letters[place + 1]):
            parts[place] += "{}"  # no ligatures
    return "".join(parts)


def _letter(letter: str) -> str:
    if letter in _TEXT or letter.isascii():
        return _TEXT.get(letter, letter)
    if letter in _SIGNS:
        return f"${_SIGNS[letter]}$"
    if (plain := unicodedata.normalize("NFKC", letter)) != letter:  # such as the sign for micro
        return as_latex(plain)
    base, *marks = list(unicodedata.normalize("NFD", letter))
    if base.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    if "\u0391" <= base <= "\u03c9" and (name := unicodedata.name(base, "").split()):
        word = name[-1].lower().replace("lamda", "lambda")
        word = word.capitalize() if base.isupper() else word
        return _GREEK_AS_LATIN.get(word, f"$\\{word}$")
    return f"{{[}}U+{ord(letter):04X}{{]}}"
