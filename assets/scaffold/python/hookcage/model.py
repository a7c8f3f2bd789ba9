"""The model that the operator chose for hooks. Needs the `model` grant."""

from . import _host
from ._event import Model

_model = _host.interface("model")


def identify() -> Model:
    """Which model `ask` would reach. Raises `NotFound` if there is none."""
    identity = _host.call(_model.identify)
    return Model(identity.provider, identity.model)


def ask(instructions: str, question: str) -> str:
    """Asks one question, under these instructions. It counts against the job's budget."""
    return str(_host.call(_model.ask, instructions, question))
