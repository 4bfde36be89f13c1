"""Runs a tab's dialogs, so that a key pressed twice doesn't ask twice."""

from collections.abc import Coroutine
from typing import Any

from textual.widget import Widget

from enclave_tui.base.errors import EnclaveError
from enclave_tui.panel.shared.notices import report


class OneAtATime:
    def __init__(self, owner: Widget) -> None:
        self._owner = owner
        self._asking = False

    def __call__(self, question: Coroutine[Any, Any, object]) -> None:
        """Starts it, unless another is open."""
        if self._asking:
            question.close()
        else:
            self._asking = True
            self._owner.run_worker(self._ask(question))

    async def _ask(self, question: Coroutine[Any, Any, object]) -> None:
        try:
            await question
        except EnclaveError as error:
            report(self._owner.app, error)
        finally:
            self._asking = False
