"""Names as all of HTK's text files quote and escape them."""

import re

NAME = re.compile(r"""(?:"(?:[^"\\\n]|\\.){0,1024}"|'(?:[^'\\\s]|\\.){1,1024}')(?!\S)|\S+""")
"""One field. A quote that is never closed, as in 'em, is taken as a letter."""

# Bytes past ASCII are written in octal.
_ESCAPES = re.compile(r"((?:\\[0-3][0-7]{2})+)|\\(.)")


def unescaped(text: str, encoding: str = "utf-8") -> str:
    def letters(found: re.Match[str]) -> str:
        if not found[1]:
            return found[2]
        data = bytes(int(code, 8) for code in found[1].split("\\")[1:])
        return data.replace(b"\0", b"").decode(encoding, "replace")

    return _ESCAPES.sub(letters, text) if "\\" in text else text


def unquoted(field: str, encoding: str = "utf-8") -> str:
    closed = len(field) > 1 and field[0] == field[-1] and field[0] in "\"'"
    return unescaped(field[1:-1] if closed else field, encoding)


def escaped(text: str, letters: str) -> str:
    """With backslashes doubled, and the ASCII `letters` in octal."""
    return text.translate({ord(c): f"\\{ord(c):03o}" for c in letters} | {ord("\\"): "\\\\"})


def quoted(text: str) -> str:
    return '"' + escaped(text, '"') + '"'


def htk_string(text: str) -> str:
    """As HTK reads a name: no spaces, and a backslash before a backslash or an opening quote."""
    text = escaped("_".join(text.split()), "")
    return "\\" + text if text[:1] in ("'", '"') else text
