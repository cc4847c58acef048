"""Turns what the user names as a model into a Spec."""

from collections.abc import Mapping

from dsim_traces.errors import UsageError
from dsim_traces.steps import Json
from dsim_verify.linearizability.models.kv import KeyValue
from dsim_verify.linearizability.models.multi_register import MultiRegister
from dsim_verify.linearizability.models.mutex import Mutex
from dsim_verify.linearizability.models.queues import FifoQueue, UnorderedQueue
from dsim_verify.linearizability.models.registers import CasRegister, Register
from dsim_verify.linearizability.models.sets import Set
from dsim_verify.linearizability.spec import DEFAULT, MisfitError, Spec
from dsim_verify.linearizability.user_model import Model
from dsim_verify.linearizability.user_spec import UserSpec

SPECS: Mapping[str, type[Spec]] = {
    "register": Register,
    "cas-register": CasRegister,
    "multi-register": MultiRegister,
    "kv": KeyValue,
    "mutex": Mutex,
    "set": Set,
    "fifo-queue": FifoQueue,
    "unordered-queue": UnorderedQueue,
}


def spec_for(model: str | Model, initial: Json = DEFAULT, *, nil_matches_any: bool = False) -> Spec:
    """`model` is a built-in name, CODE or the user's own."""
    chosen = model_from(model)
    if nil_matches_any and chosen not in ("register", "cas-register"):
        raise UsageError("--nil-matches-any is only for the models register and cas-register")
    if isinstance(chosen, Model):
        return UserSpec(chosen, initial, model if isinstance(model, str) else None)
    flags = {"nil_matches_any": True} if nil_matches_any else {}
    try:
        return SPECS[chosen](initial, **flags)  # type: ignore[call-arg]
    except MisfitError as error:
        raise UsageError(f"the initial value does not suit {chosen}: {error}") from None


def model_from(model: str | Model) -> str | Model:
    """Loads CODE, and checks a name."""
    if isinstance(model, Model) or (isinstance(model, str) and model in SPECS):
        return model
    if not isinstance(model, str):
        raise UsageError(f"a model is a name or dsim.Model(initial, step), not {model!r}")
    if ":" not in model:
        raise no_such_model(model, list(SPECS))
    from dsim_verify.user_code import load_code

    loaded = load_code(model)
    if not isinstance(loaded, Model):
        kind = type(loaded).__name__
        raise UsageError(f"{model} is a {kind}. Name a dsim.Model(initial, step) instead")
    return loaded


def no_such_model(name: str, names: list[str]) -> UsageError:
    from difflib import get_close_matches

    close = [known for known in names if name.lower() in known.split("-")]
    close = close or get_close_matches(name.lower(), names, 1)
    hint = f" Did you mean {' or '.join(close)}?" if close else ""
    return UsageError(
        f"there is no model {name!r}.{hint} The models are: {', '.join(names)}, "
        "or your own as path/to/file.py:name"
    )
