"""Hears from an agent's hooks which conversation it is in, for a restart to resume."""

from typing import Any

from enclave_tui.agents.resume import is_id
from enclave_tui.run.services import Service


class Conversations(Service):
    async def query(self, message: dict[str, Any]) -> dict[str, Any]:
        match message:
            case {"query": "conversation.is", "agent": agent, "id": str(text)} if is_id(text):
                if (known := self.run.conversation) and known.agent == agent:
                    self.run.conversation = known._replace(id=text)
                    if text != known.id:
                        self.run.note_conversation()
                return {}
        return await super().query(message)
