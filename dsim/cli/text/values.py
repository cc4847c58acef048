"""Shows the values in a trace as people would write them in Python."""

from collections.abc import Container, Mapping

from dsim_traces.steps import Json


def value_text(value: Json) -> str:
    """A tag that is not well formed is shown as the plain JSON that it is."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(value_text, value))}]"
    if not isinstance(value, dict):
        return repr(value)
    match value:
        case {"$": str(name)}:
            return f"{name}({fields_text(value, without=('$',))})"
        case _ if len(value) != 1:
            pass
        case {"$tuple": list(items)}:
            return f"({', '.join(map(value_text, items))}{',' if len(items) == 1 else ''})"
        case {"$int": str(text)} | {"$float": str(text)} | {"$enum": str(text)}:
            return text
        case {"$bytes": str(digits)}:
            try:
                return repr(bytes.fromhex(digits))
            except ValueError:
                pass
        case {"$dict": list(pairs)} if all(type(pair) is list and len(pair) == 2 for pair in pairs):
            return f"{{{', '.join(map(_pair_text, pairs))}}}"
    return f"{{{', '.join(map(_pair_text, value.items()))}}}"


def fields_text(fields: Mapping[str, Json], without: Container[str] = ()) -> str:
    return ", ".join([f"{key}={value_text(fields[key])}" for key in fields if key not in without])


def type_name(value: Json) -> str | None:
    """The class of a dataclass or a named tuple."""
    name = value.get("$") if isinstance(value, dict) else None
    return name if isinstance(name, str) else None


def _pair_text(pair: Json) -> str:
    return f"{value_text(pair[0])}: {value_text(pair[1])}"
