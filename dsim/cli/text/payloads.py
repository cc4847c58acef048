"""A message's payload: TCP segments and UDP datagrams in words, and any other as a value."""

from contextlib import suppress

from dsim.cli.text.values import value_text
from dsim_traces.steps import Json


def payload_text(payload: Json) -> str:
    match payload:
        case {"tcp": str(kind), "ports": str(ports), **rest}:
            title = f"TCP {'close' if kind == 'end' else kind} {ports.replace('>', ' → ')}"
            match list(rest.items()):
                case []:
                    return title
                case [("data", data)]:
                    return f"{title}: {_data_text(data)}"
                case [("bytes", int(size))]:
                    return f"{title}: for {size:,} more bytes"
        case {"$": "Datagram", "source_port": int(source), "port": int(port), "data": data, **rest}:
            if not rest:
                return f"UDP {source} → {port}: {_data_text(data)}"
    return value_text(payload)


def _data_text(data: Json) -> str:
    match data:
        case {"$bytes": str(digits)}:
            with suppress(ValueError):
                text = bytes.fromhex(digits).decode()
                if "".join(text.split()).isprintable():
                    return repr(text)
    return value_text(data)
