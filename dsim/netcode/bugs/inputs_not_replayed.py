"""Takes the server's state, and drops the effect of the inputs that are not yet acknowledged."""

from dsim.netcode.server.predicting import PredictingClient


class InputsNotReplayed(PredictingClient):
    def replay(self) -> None:
        pass
