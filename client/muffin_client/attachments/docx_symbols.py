"""Converts the characters of Word's symbol fonts to Unicode. Without them, `5 μg` would read as `5 g`."""

from string import ascii_lowercase, ascii_uppercase

# Word stores a symbol as its code in the font, optionally offset into the Private Use Area.
_PRIVATE_USE_OFFSET = 0xF000
_CHARACTERS_BY_FONT = {
    "Symbol": str.maketrans(
        f"{ascii_lowercase}{ascii_uppercase}\x22\x24\xa3\xa5\xab\xac\xae\xb3\xb4\xb7\xb8\xb9\xbb\xd6\xd7",
        "αβχδεφγηιϕκλμνοπθρστυϖωξψζΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ∀∃≤∞↔←→≥×•÷≠≈√⋅",
    )
    | {ord(character): ord(character) for character in " !#%&()+,-./0123456789:;<=>?[]_{|}°±"},
    "Wingdings": str.maketrans(" \x6f\xa8\xdf\xe0\xfb\xfc\xfd\xfe", " ☐☐←→✗✓☒☑"),
}


def decode_symbol(code: int, font: str) -> str:
    """Return the character that `font` draws for `code`, or U+FFFD if it is unknown."""
    if font in _CHARACTERS_BY_FONT or code & ~0xFF == _PRIVATE_USE_OFFSET:
        return chr(_CHARACTERS_BY_FONT.get(font, {}).get(code & ~_PRIVATE_USE_OFFSET, 0xFFFD))
    return chr(code) if code > 0xFF and chr(code).isprintable() else "\N{REPLACEMENT CHARACTER}"


def decode_run_text(text: str, font: str) -> str:
    """Return the text of a run as `font` draws it."""
    if font not in _CHARACTERS_BY_FONT:
        return text
    return "".join(
        decode_symbol(ord(character), font) if ord(character) & ~_PRIVATE_USE_OFFSET <= 0xFF else character
        for character in text
    )
