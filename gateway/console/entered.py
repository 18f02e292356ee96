"""Lists and numbers, as people enter them in forms."""

from gateway.errors import Invalid


def lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def whole(label: str, text: str) -> int | None:
    if not (text := text.strip()):
        return None
    if not (text.isascii() and text.isdecimal() and len(text) < 19):
        raise Invalid(f'{label} must be a whole number, and "{text[:100]}" is not')
    return int(text)


def share(label: str, text: str) -> float | None:
    """From a percentage."""
    if not (text := text.strip().removesuffix("%")):
        return None
    try:
        if 0 <= (percent := float(text)) <= 100:
            return round(percent / 100, 12)
    except ValueError:
        pass
    raise Invalid(f'{label} must be a percentage from 0 to 100, and "{text[:100]}" is not')
