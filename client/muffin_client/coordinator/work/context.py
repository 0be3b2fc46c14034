"""What the stages of one run share: the connections, the attachments and the prompt prefix."""

from dataclasses import replace

from muffin_client.coordinator.board_client import BoardClient
from muffin_client.coordinator.calls.spec import CallSpec
from muffin_client.coordinator.model_client import ModelClient
from muffin_client.coordinator.tools.toolbox import Toolbox
from muffin_client.coordinator.work.division import is_divided
from muffin_client.coordinator.work.evidence import Evidence
from muffin_client.coordinator.work.material import Material
from muffin_client.coordinator.work.scheduling import has_long_prefix
from muffin_client.coordinator.work.tool_definitions import select_definitions
from muffin_client.coordinator.work.verification.check import CandidateChecker
from muffin_client.errors import ToolsUnsupportedError
from muffin_client.events import Called, Finding
from muffin_client.models.base import Message
from muffin_client.runs.call_key import CallKey
from muffin_prompts import render_template


class WorkContext:
    def __init__(self, model_client: ModelClient, board: BoardClient, toolbox: Toolbox | None) -> None:
        self.run = model_client.run
        self.model_client = model_client
        self.board = board
        self.toolbox = toolbox
        self.material = Material(self.run.task)
        self.evidence = Evidence(self.run.state, self.material)
        self.checker = CandidateChecker(self.run)
        self.local_tools = select_definitions(self.run.options, bool(self.material.files))
        self._outline = self.material.format_outline()

    @property
    def shares_attachments(self) -> bool:
        return not is_divided(self.run.state)

    def build_prompt(self, template_name: str, with_attachments: bool, **variables: object) -> list[Message]:
        """Return the prefix that all prompts of the run share, followed by the rendered template."""
        prefix = self.run.task if with_attachments else self._outline
        text = f"{prefix}\n\n{render_template(template_name, **variables)}"
        return [Message("user", text, stable_prefix_length=len(prefix))]

    async def request_text(
        self,
        key: CallKey,
        model: str,
        prompt: list[Message],
        is_shared: bool,
        needs_attachments: bool = False,
    ) -> tuple[CallSpec, Called]:
        """Make a planner's or summarizer's call. `is_shared` is whether its prompt has the attachments.

        Tool definitions precede the messages in a provider's cache, so a call shares a long prefix with
        the agents only if it also carries their tools. If the model then calls one, it is asked without.
        That call cannot use the cache, so it only lists the attachments, unless `needs_attachments` is set.
        """
        spec, replies = CallSpec(key, model, lambda: [prompt]), self.run.state.replies
        is_cached = (
            is_shared and has_long_prefix(self.run.state) and model == self.run.options.get_agent_model(0)
        )
        cached_key = key.with_suffix("tools")
        if str(key) not in replies and (
            str(cached_key) in replies or (is_cached and self.model_client.supports_tools(model))
        ):
            tools = [*self.local_tools, *(self.toolbox.definitions if self.toolbox else [])]
            cached_spec = replace(spec, key=cached_key, tools=tools)
            try:
                if not (reply := await self.model_client.call_model(cached_spec)).tool_calls:
                    return cached_spec, reply
                if not needs_attachments:
                    text = self._outline + prompt[0].content.removeprefix(self.run.task)
                    spec = replace(spec, build_prompts=lambda: [[Message("user", text)]])
            except ToolsUnsupportedError:
                pass
        return spec, await self.model_client.call_model(spec)

    def format_fact(self, finding: Finding) -> str:
        """Return `finding` for a prompt. One from a first step names the files that its author held."""
        division = self.run.state.division
        ranges = [
            part
            for subtask in (division.subtasks if division and finding.step == 1 else [])
            if subtask.agent == finding.agent
            for part in subtask.ranges
        ]
        names = list(map(self.material.describe_range, ranges))
        return render_template("work_fact", line=self.evidence.format_finding(finding), names=names)
